import base64
import io
import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from sklearn.datasets import load_diabetes
from sklearn.metrics import confusion_matrix
from typer.testing import CliRunner

import distevo
from distevo.cli import app
from distevo.report.elements import COUNT, Table, number
from tests.report.conftest import EA, ODD, study_of

SALES = {"path": str(Path(__file__).parents[2] / "jobs/synthetic-sales.csv"), "time": "month"}


@pytest.fixture(scope="module")
def page(report, tmp_path_factory):
    report.save(path := tmp_path_factory.mktemp("page") / "report.html")
    return path


@pytest.fixture(scope="module")
def soup(page):
    return BeautifulSoup(page.read_text(encoding="utf-8"), "html.parser")


def test_the_page_opens_with_the_answer_and_needs_nothing_else(report, soup):
    best = report.tables["accuracy-ranks"].frame["mean rank"].idxmin()
    assert all(words in soup.h1.text for words in (best, "rank", "across 6 data sets"))
    links = [tag.get("src") or tag["href"] for tag in soup.select("[src], [href]")]
    assert {link.partition(":")[0] for link in links if not link.startswith("#")} == {"data"}
    assert len(soup.select("img")) == len(report.figures)


def test_names_stay_text_in_the_page_and_its_figures(soup):
    assert not soup.select("script")
    assert ODD in [heading.text for heading in soup.select("h2")]
    texts = set()
    for image in soup.select("img"):
        svg = ElementTree.fromstring(base64.b64decode(image["src"].partition(",")[2]))
        texts |= {text.text for text in svg.findall(".//{*}text")}
    assert {ODD, f"{ODD}!", f"=_{ODD}", "=b()", "_c"} <= texts


def test_no_figure_is_cut_off(report, page):
    for name, figure in report.figures.items():
        drawn, room = figure.get_tightbbox(), figure.bbox_inches.padded(0.02)
        assert all(room.contains(*corner) for corner in drawn.get_points()), name


def test_chromium_opens_the_page_without_a_complaint(page, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    flags = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update --enable-logging=stderr --dump-dom"""
    as_root = ["--no-sandbox"] * (os.geteuid() == 0)
    command = [chromium, *flags.split(), *as_root, f"--user-data-dir={tmp_path}", page.as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "across 6 data sets" in done.stdout
    # The page's security policy forbids every request, so one would be logged here too.
    assert ":CONSOLE" not in done.stderr


def test_the_tables_hold_the_studys_numbers(six_sets, report):
    study, tables = distevo.load(six_sets), report.tables
    expected = study.summary().loc["set2", "edd"]
    assert tables["accuracy"].frame["edd"]["set2"] == pytest.approx(100 * expected["test_accuracy"])
    assert tables["accuracy"].sd["edd"]["set2"] == pytest.approx(100 * expected["test_accuracy_sd"])
    for name in ("connections", "inputs_used", "evaluations", "cpu_seconds"):
        assert tables[name.replace("_", "-")].frame["edd"]["set2"] == pytest.approx(expected[name])
    grid = tables["accuracy-grid-edd"].frame
    assert grid.index.names == ["dataset", "neu", "alpha2"]
    runs = study.runs.query("dataset == 'set2' and config == 'neu=2 gen=4 alpha2=1.5'")
    assert grid["training loss"]["set2", "2", "1.5"] == pytest.approx(runs["train_loss"].mean())
    assert set(grid["chosen"].groupby("dataset").sum()) == {5}


def test_the_figures_hold_the_studys_numbers(six_sets, report):
    study = distevo.load(six_sets)
    networks = study.runs.query("dataset == 'set2' and chosen and method != 'logistic'")
    test = study.predictions(networks["train_loss"].idxmin())
    matrix = report.figures["set2-confusion"].axes[0].images[0].get_array()
    np.testing.assert_array_equal(matrix, confusion_matrix(test["label"], test["predicted"]))
    edd, (axes,) = networks.query("method == 'edd'"), report.figures["set2-inputs"].axes
    for name, share in zip(axes.get_yticklabels(), axes.images[0].get_array()[:, 0], strict=True):
        assert share == 20 * sum(name.get_text() in study.model(run).columns for run in edd.index)
    median = report.figures["set2-convergence"].axes[0].lines[0].get_ydata()
    assert median[-1] == pytest.approx(edd["train_loss"].median(), rel=1e-4)


def test_csv_has_every_digit_and_no_formula(report):
    table = report.tables["accuracy"]
    read = pd.read_csv(io.StringIO(table.csv()), index_col=0)
    assert list(read.columns[:4]) == ["edd", f"'=_{ODD}", "logistic", "edd SD"]
    np.testing.assert_allclose(read.iloc[:, :3], table.frame, rtol=1e-14)


def test_a_front_in_latex_has_a_row_a_member_at_the_precision_asked_for(report):
    table = report.tables["set2-front"]
    rows = table.latex(digits=2).partition("\\midrule\n")[2].splitlines()[:-2]
    assert len(rows) == len(table.frame)
    assert rows[-1].split(" & ")[1] == rf"$\mathbf{{{table.frame['train loss'].iloc[-1]:#.2g}}}$"


def test_numbers_keep_their_digits():
    cases = [(0.5, ".3g", None), (12345.6, ".3g", None), (2e-7, ".3g", 1), (1234, COUNT, 3)]
    assert [number(*case) for case in cases] == ["0.500", "12300", "2e-07", "1,234"]


def test_the_latex_compiles(report, soup, tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    labels = pd.Index(["[a]", "*b", "~^#{"] * 20, name="_")
    long = Table("", ODD, "", pd.DataFrame({ODD: [-1e-9, np.nan, 2e12] * 20}, labels), ".3g")
    links = soup.select("a[download$='.tex']")
    pieces = [base64.b64decode(link["href"].partition(",")[2]).decode() for link in links]
    assert len(pieces) == len(report.tables) + 6
    (tmp_path / "paper.tex").write_text(
        "\\documentclass{article}\\usepackage{amsmath,booktabs,longtable}\\begin{document}\n"
        + "\n".join([*pieces, long.latex(), "\\end{document}"])
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-1000:]


def test_the_command_reports_on_a_forecast(tmp_path):
    results = study_of(tmp_path, [SALES | {"name": "../sales"}], [EA])
    options = ["-o", str(tmp_path / "r.html"), "--assets", str(assets := tmp_path / "assets")]
    done = CliRunner().invoke(app, ["report", str(results), *options], catch_exceptions=False)
    assert "the best simple baseline" in done.stdout
    assert (assets / "sales-forecast.pdf").read_bytes().startswith(b"%PDF")
    assert (assets / "sales-formula.tex").read_text() == distevo.load(results).export("latex")
    baselines, run = pd.read_csv(assets / "baselines.csv"), distevo.load(results).runs.iloc[0]
    assert baselines["persistence"].item() == pytest.approx(run["persistence_rmse"])


def test_a_saved_model_has_a_report_without_scores(tmp_path):
    model = distevo.EvoNetRegressor("ea", population=10, gen=4, random_state=0)
    model.fit(*load_diabetes(return_X_y=True)).save(tmp_path / "model.h5")
    soup = BeautifulSoup(distevo.Report(tmp_path / "model.h5").html(), "html.parser")
    assert soup.h1.text.startswith(f"A formula with {model.n_connections_} connection")
    assert "There are no test scores" in soup.header.text
    assert soup.pre.text == model.formula()


def test_results_are_never_overwritten(six_sets, tmp_path):
    renamed = Path(shutil.copy(six_sets, tmp_path / "other.html"))
    (outside := tmp_path / "o.csv").write_text("dataset,method,test_accuracy\nset1,m,0.9\n")
    report = distevo.Report(six_sets, outside=outside)
    for path in (six_sets, renamed, outside):
        before = path.read_bytes()
        with pytest.raises(distevo.InputError, match="never replaces"):
            report.save(path)
        assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "cause"), [({"method": "logistic"}, "no network"), ({"digits": 0}, "from 1 to")]
)
def test_bad_options_are_explained(six_sets, options, cause):
    with pytest.raises(distevo.InputError, match=cause):
        distevo.Report(six_sets, **options)
