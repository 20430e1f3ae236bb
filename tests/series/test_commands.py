from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import distevo
from distevo.cli import app
from distevo.errors import InputError
from tests.series.rig import reverting

OFFER = np.random.default_rng(0).integers(0, 2, 210)
SHOP = pd.DataFrame(
    {
        "day": pd.date_range("2024-01-01", periods=210).strftime("%Y-%m-%d"),
        "offer": np.array(["no", "yes"])[OFFER],
        "sold": np.round(50 + 20 * OFFER + reverting(210), 2),
    }
)
FUTURE = SHOP[200:].drop(columns="sold")
JOB = """
data = [
    { path = "known.csv", known = "offer", lags = 3 },
    { path = "lone.csv" },
    { path = "sklearn:diabetes" },
]
method = [{ name = "pareto-es", gen = 100, epochs = 500 }]
"""
REGRESSION, KNOWN, LONE = range(3)


def day_first(frame):
    return frame.assign(day=pd.to_datetime(frame["day"]).dt.strftime("%d/%m/%Y"))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("series")
    day_first(pd.concat([SHOP[:200], FUTURE[:5]])).to_csv(folder / "known.csv", index=False)
    SHOP[["sold"]].to_csv(folder / "lone.csv", index=False)
    (folder / "job.toml").write_text(JOB)
    return distevo.run(folder / "job.toml", folder / "out.h5", workers=1)


@pytest.fixture
def command(study, tmp_path):
    def command(name, run, data=None, *options):
        if data is not None:
            data.to_csv(tmp_path / "later.csv", index=False)
        files = [study.path] if data is None else [study.path, tmp_path / "later.csv"]
        arguments = list(map(str, [name, *files, "--run", run, *options]))
        return pd.read_csv(
            StringIO(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)
        )

    return command


def test_a_forecast_has_dates_and_follows_known_inputs(command):
    table = command("forecast", KNOWN, None, "--horizon", 5)
    assert table.columns.tolist() == ["date", "forecast", "lower", "upper"]
    assert table["date"].tolist() == SHOP["day"][200:205].tolist()
    assert table["forecast"].to_numpy() == pytest.approx(SHOP["sold"][200:205], abs=6)
    narrow = command("forecast", KNOWN, None, "--horizon", 5, "--level", 0.5)
    assert ((table["lower"] < narrow["lower"]) & (narrow["upper"] < table["upper"])).all()


def test_the_stored_tail_stands_for_the_file(command):
    whole = command("forecast", KNOWN, pd.concat([SHOP[:200], FUTURE])[::-1], "--horizon", 10)
    assert whole.equals(command("forecast", KNOWN, FUTURE, "--horizon", 10))
    assert whole[:5].equals(command("forecast", KNOWN, None, "--horizon", 5))
    lone = command("forecast", LONE, None, "--horizon", 2)
    assert lone.equals(command("forecast", LONE, SHOP[["sold"]], "--horizon", 2))
    assert lone["step"].tolist() == [211, 212]


def test_predict_gives_each_row_from_those_before_it(study, command):
    order = np.random.default_rng(0).permutation(200)
    predicted = command("predict", KNOWN, SHOP.iloc[order])["prediction"].set_axis(order)
    assert sorted(predicted.index[predicted.isna()]) == [0, 1, 2]
    tested = study.predictions(KNOWN)["predicted"]
    assert predicted[tested.index + 3].tolist() == pytest.approx(tested.tolist())


def test_rows_that_follow_the_training_series_need_no_history(command):
    alone, whole = (command("predict", KNOWN, rows)["prediction"] for rows in (SHOP[200:], SHOP))
    assert alone.tolist() == whole[200:].tolist()


def test_dates_that_could_go_either_way_are_read_as_in_training(command):
    table = command(
        "forecast",
        KNOWN,
        day_first(pd.concat([SHOP[31:40], SHOP[40:41].assign(sold=None)])),
        "--horizon",
        1,
    )
    assert table["date"].tolist() == ["2024-02-10"]


@pytest.mark.parametrize(
    ("run", "data", "options", "message"),
    [
        (REGRESSION, None, [3], "no model of a series"),
        (KNOWN, None, [6], "'offer' is known in advance, but given for only 5 .* 2024-07-24"),
        (KNOWN, SHOP[["day", "sold"]], [1], "missing column 'offer'"),
        (KNOWN, FUTURE[1:], [1], "does not start at 2024-07-19"),
        (KNOWN, SHOP[::7], [1], "at least 7 steps apart"),
        (KNOWN, SHOP.assign(day=range(210)), [1], "must be dates"),
        (LONE, SHOP[["sold"]][:5], [1], "looks 12 steps back, and the data have only 5"),
        (LONE, SHOP[["offer"]], [1], "missing column 'sold'"),
        (LONE, None, [0], "from 1 to 10,000"),
        (LONE, None, [10**12], "from 1 to 10,000"),
        (LONE, None, [1, "--level", 90], "from 0.5 to 0.99"),
    ],
)
def test_faults_are_named(command, run, data, options, message):
    with pytest.raises(InputError, match=message):
        command("forecast", run, data, "--horizon", *options)


def test_the_example_beats_the_naive_baselines(tmp_path):
    job = Path(__file__).parents[2] / "jobs/forecast.toml"
    study = distevo.run(job, tmp_path / "sales.h5", workers=1)
    errors = study.horizons()
    assert (errors["rmse"] < errors[["persistence_rmse", "seasonal_naive_rmse"]].min(axis=1)).all()
    assert study.forecast(12)["date"].iloc[-1] == pd.Timestamp("2025-12-01")
