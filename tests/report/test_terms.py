"""A report on models that have hinges, steps and products."""

import numpy as np
import pandas as pd

import distevo
from distevo.data.encoding import ABOVE, PLAIN, STEP
from distevo.export.description import describe
from distevo.report.detail import columns_used
from distevo.report.figures import network
from distevo.report.pooling import PooledResults
from tests.export.models import sum_of, term_model
from tests.report.conftest import study_of


def test_every_member_of_a_front_reads_the_columns_of_its_model(tmp_path):
    a, b, c, noise = np.random.default_rng(0).uniform(0, 10, (4, 500))
    y = 5 * (a > 4) * (b > 6) + np.maximum(c - 5, 0) + noise / 50
    pd.DataFrame({"a": a, "b": b, "c": c, "y": y}).to_csv(tmp_path / "d.csv", index=False)
    data, method = {"path": str(tmp_path / "d.csv")}, {"name": "auto", "effort": 0.05}
    study = distevo.load(results := study_of(tmp_path, [data], [method], repeats=2))
    assert study.model(0).encoding.times.any()
    record = PooledResults([results], []).records[0]
    for member in study.front(0).index:
        used = ["abc"[column] for column in columns_used(record, member)]
        assert used == list(study.model(0, member).columns)
    figures = distevo.Report(results).figures
    assert figures["d-inputs"].axes[0].images[0].get_array().ravel().tolist() == [100] * 3
    assert any("(a > 4" in text.get_text() for text in figures["d-network"].axes[0].texts)


def test_a_product_is_one_input_with_the_name_that_the_formula_gives_it():
    short = [("age", STEP, 40), ("sex", PLAIN, 0)]
    long = [("age", ABOVE, 40, 25, 70), ("v", STEP, 0), ("sex", PLAIN, 0)]
    figure, note = network.draw(describe(sum_of(short, long, [("v", PLAIN, 0)])[0]))
    assert [text.get_text() for text in figure.axes[0].texts] == [
        '(age > 40) * [sex = "F"]',
        'clip(age - 40, 0, 30) * (v > 0)\n* [sex = "F"]',
        "v",
        "y",
    ]
    assert "strongest" not in note


def test_a_logarithm_is_told_from_its_column():
    model, _ = sum_of([("age", PLAIN, 0)], [("age", PLAIN, 0)])
    model.encoding.log[1] = True
    figure, _ = network.draw(describe(model))
    assert [text.get_text() for text in figure.axes[0].texts] == ["age", "ln(age)", "y"]


def test_the_names_of_terms_neither_overlap_nor_are_cut_off():
    for seed in range(5):
        figure, _ = network.draw(describe(term_model(seed)[0]))
        figure.draw_without_rendering()
        boxes = [text.get_window_extent() for text in figure.axes[0].texts]
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)
        assert all(figure.bbox.padded(2).contains(*p) for box in boxes for p in box.get_points())
