"""What a study does when it is not told."""

import logging

import numpy as np
import pandas as pd
import pytest

import distevo
from distevo import EvoNetForecaster, InputError
from distevo.forecasting.dataset import SeriesDataset
from distevo.training.splits import Split, Splitting
from tests.series.rig import reverting, series_of

EA = '[[method]]\nname = "ea"\npopulation = 40\ngen = 20\n'


def study_of(folder, *methods, data=""):
    random = np.random.default_rng(0)
    x, years = random.uniform(1, 3, (2, 200))
    columns = {"x": x, "years": years, "count": random.integers(1, 4, 200)}
    pd.DataFrame(columns | {"target": random.poisson(9 * x**2 * years)}).to_csv(
        folder / "d.csv", index=False
    )
    (folder / "job.toml").write_text(f'[[data]]\npath = "d.csv"\n{data}' + "".join(methods))
    return distevo.run(folder / "job.toml", folder / "out.h5", workers=1)


def test_the_default_run_is_not_chosen_across_losses(tmp_path):
    study = study_of(tmp_path, EA + 'label = "q"\nloss = "quantile"\nquantile = 0.99\n', EA)
    assert study.runs["loss"][study.runs["train_loss"].idxmin()] == "quantile 0.99"
    assert study.runs["loss"][study.pick()] == "mse"


def test_there_is_no_default_among_different_losses_of_which_none_is_for_the_mean(tmp_path):
    study = study_of(tmp_path, EA + 'loss = "quantile"\nquantile = 0.9\n', EA + 'loss = "mae"\n')
    with pytest.raises(InputError, match=r"different losses, 'quantile 0\.9', 'mae'.*--run"):
        study.pick()


@pytest.mark.parametrize("step", [1, -1])
def test_a_training_loss_is_not_compared_with_a_validation_loss(tmp_path, step, caplog):
    methods = [EA + 'label = "trained"\n', EA + 'label = "validated"\nvalidation = 0.3\n'][::step]
    study = study_of(tmp_path, *methods)
    with caplog.at_level(logging.INFO):
        assert study.runs["method"][study.pick()] == ["trained", "validated"][::step][0]
    assert "the job's first method decided" in caplog.text


def test_a_file_has_weights_and_an_exposure(tmp_path):
    methods = '[[method]]\nname = "auto"\neffort = 0.2\n', '[[method]]\nname = "forest"\n'
    study = study_of(tmp_path, *methods, data='weight = "count"\nexposure = "years"\n')
    assert (study.runs["test_r2"] > 0.85).all()
    assert study.export().startswith("target = years * ")
    (tmp_path / "new.csv").write_text("years,x\n1,2\n100,2\n")
    assert study.predict(tmp_path / "new.csv")["prediction"].tolist() == pytest.approx(
        [36, 3600], rel=0.05
    )


@pytest.mark.parametrize("kind", ["holdout", "fixed", "kfold", None])
def test_a_series_is_only_ever_tested_on_what_follows_its_training_rows(kind):
    dataset, splitting = SeriesDataset.of(series_of(reverting(200))), Splitting(split=kind, folds=4)
    tested = []
    for fold in range(splitting.n_folds):
        train, test = Split(splitting, 0, 1, fold).rows(dataset)
        assert np.r_[train, test].tolist() == list(range(test[-1] + 1))
        tested += test.tolist()
    assert tested == list(range(tested[0], len(dataset.labels)))


def test_a_blank_beside_a_holiday_is_no_holiday():
    random = np.random.default_rng(0)
    days = pd.date_range("2020", periods=200)
    holiday = pd.DataFrame({"holiday": np.where(random.random(200) < 0.2, "x", None)}, days)
    sales = 100 - 60 * holiday["holiday"].notna() + random.normal(0, 1, 200)
    model = EvoNetForecaster(lags=1, known=["holiday"], effort=0.1, random_state=0)
    forecasts = model.fit(sales.rename("sales"), holiday).predict(
        3, pd.DataFrame({"holiday": [None, "x", None]})
    )
    assert forecasts.tolist() == pytest.approx([100, 40, 100], abs=1)
