"""`distevo fit` and `distevo export`, and their agreement with the estimators."""

import io
import logging
import runpy
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest

import distevo
from distevo import EvoNetClassifier, EvoNetForecaster, EvoNetRegressor, InputError
from distevo.cli.tables import write_csv, write_long_csv

TINY = {"population": 40, "gen": 10, "random_state": 3}
SET = "--set population=40 --set gen=10 --seed 3 --workers 1"
FIT = f"fit plants.csv -o out.h5 --method ea {SET}"


def table(csv, **options):
    return pd.read_csv(io.StringIO(csv), engine="pyarrow", **options)


@pytest.fixture
def plants_csv(command, plants):
    plants[0].assign(kind=plants[2]).to_csv("plants.csv", index=False)


@pytest.mark.parametrize("method", ["tsea", "edd"])
@pytest.mark.parametrize(("kind", "target"), [(EvoNetRegressor, 1), (EvoNetClassifier, 2)])
def test_the_estimator_and_the_command_give_one_model(command, plants, method, kind, target):
    X, y = plants[0], plants[target]
    X.join(y).to_csv("plants.csv", index=False)
    printed = command(f"fit plants.csv -o out.h5 --method {method} {SET}")
    model = kind(method, **TINY).fit(X, y)
    model.save("saved.h5")
    assert printed.endswith(model.formula())
    for results in ("out.h5", "saved.h5"):
        assert command(f"export {results} --format c") == model.export("c")
        predicted = table(command(f"predict {results} plants.csv"))["prediction"]
        assert list(map(str, predicted)) == list(map(str, model.predict(X)))


@pytest.mark.parametrize(
    ("option", "setting"),
    [
        ("--max-connections 6", {"max_connections": 6}),
        ("--ensemble", {"ensemble": True}),
        ("--set monotone_constraints={rain=1}", {"monotone_constraints": {"rain": 1}}),
        ("--set interactions=false", {"interactions": False}),
    ],
)
def test_the_options_of_auto(command, plants, option, setting):
    plants[0].join(plants[1]).to_csv("plants.csv", index=False)
    printed = command(f"fit plants.csv -o out.h5 --effort 0.01 --test-size 0 {option}")
    model = EvoNetRegressor(effort=0.01, random_state=0, **setting)
    assert printed.endswith(model.fit(*plants[:2]).formula())


def test_the_forecaster_and_the_command_give_one_model(command, sales):
    sales.to_csv("sales.csv")
    printed = command(f"fit sales.csv -o out.h5 --target sold --lags 1,12 --method ea {SET}")
    assert "RMSE of persistence" in printed
    model = EvoNetForecaster("ea", **TINY, lags=[1, 12]).fit(sales["sold"], sales[["offer"]])
    model.save("saved.h5")
    assert printed.endswith(model.formula())
    for source in ("out.h5", "saved.h5", "saved.h5 sales.csv"):
        forecasts = table(command(f"forecast {source} --horizon 3"), index_col=0, parse_dates=True)
        assert pd.to_datetime(forecasts.index).tolist() == model.predict(3).index.tolist()
        assert np.array_equal(forecasts, model.predict_interval(3))


@pytest.mark.usefixtures("plants_csv")
def test_fit_scores_a_split_and_defaults_to_the_refit(command):
    printed = command(FIT)
    study = distevo.load("out.h5")
    accuracy = study.runs["test_accuracy"]
    assert printed.startswith(f"Held out, 30 rows: accuracy {accuracy[0]:.1%}")
    assert f"{100 * accuracy[0]:.1f}" in command("show out.h5")
    assert study.runs["dataset"][study.pick()] == "plants (all rows)"
    assert command("export out.h5") == command("export out.h5 --run 1")
    assert command("export out.h5") != command("export out.h5 --run 0")
    assert command(FIT) == printed


@pytest.mark.usefixtures("plants_csv")
def test_other_ways_to_hold_out(command):
    assert command(f"{FIT} --test-size 0").startswith("Refitted on all 120 rows")
    assert command(f"{FIT} -o b.h5 --test-size 7").startswith("Held out, 7 rows")
    printed = command(f"{FIT} -o c.h5 --test plants.csv")
    assert printed.startswith("Held out, 120 rows")
    assert "Refitted on all 240 rows" in printed
    assert distevo.load("c.h5").predictions().empty


@pytest.mark.usefixtures("plants_csv")
def test_fit_says_which_task_it_chose(command, caplog):
    caplog.set_level(logging.INFO, "distevo")
    command(FIT)
    assert "Task: classification, as 'kind' has 3 classes" in caplog.text
    assert "RMSE" in command(f"{FIT} -o b.h5 --task regression")
    assert "Task: regression" in caplog.text


@pytest.mark.usefixtures("plants_csv")
def test_no_other_jobs_output_is_overwritten(command, plants):
    command(FIT)
    method = "[[method]]\nname = 'ea'\npopulation = 40\ngen = 10"
    Path("job.toml").write_text(f"seed = 3\n[[data]]\npath = 'plants.csv'\n{method}")
    command("run job.toml -o study.h5 --workers 1")
    before = [Path(name).read_bytes() for name in ("out.h5", "study.h5")]
    for line in (f"{FIT} --set neu=2", f"{FIT} -o study.h5", "run job.toml -o out.h5"):
        with pytest.raises(InputError, match="belongs to another job"):
            command(line)
    with pytest.raises(InputError, match="is not a saved model"):
        EvoNetRegressor("ea", **TINY).fit(*plants[:2]).save("study.h5")
    Path("renamed").write_bytes(before[1])
    for name in ("out.h5", "study.h5", "renamed"):
        with pytest.raises(InputError, match="is for results"):
            command(f"export out.h5 -o {name}")
    for name in ("export", "report"):
        with pytest.raises(InputError, match="Is a directory"):
            command(f"{name} out.h5 -o .")
    with pytest.raises(InputError, match="not an HDF5 file"):
        command("show job.toml")
    assert [Path(name).read_bytes() for name in ("out.h5", "study.h5")] == before


def test_saving_again_keeps_the_selected_member(command, plants):
    model = EvoNetRegressor("ea", **TINY).fit(*plants[:2])
    model.save("saved.h5")
    chosen, first = model.formula(), model.member_
    model.select(1).save("saved.h5")
    assert command("export saved.h5") == model.formula() != chosen
    assert command(f"export saved.h5 --model {first}") == chosen
    assert table(command("show saved.h5 --csv"))["connections"].tolist() == [model.n_connections_]
    assert command("status saved.h5").startswith("Finished")


def test_exported_files_stand_alone(command, plants):
    plants[0].assign(kind="=" + plants[2]).fillna({"rain": -999}).to_csv("plants.csv", index=False)
    command(f"{FIT} --missing -999")
    for format in ("python", "onnx"):
        command(f"export out.h5 --format {format} -o model.{format}")
    onnx.checker.check_model("model.onnx")
    module, rows = runpy.run_path("model.python"), pd.read_csv("plants.csv").to_dict("records")
    predicted = table(command("predict out.h5 plants.csv --proba"))
    assert ["'" + module["predict"](row) for row in rows] == predicted["prediction"].tolist()
    assert np.allclose([*map(module["predict_proba"], rows)], predicted.iloc[:, 1:], 0, 1e-9)


@pytest.mark.usefixtures("plants_csv")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--set neu", "a key and a value"),
        ("--set nue=3", "Did you mean `neu`"),
        ("--set unit=relu", "`unit` is 'relu'"),
        ("--set epochs=3", "no setting `epochs`"),
        ("--test-size 1.5", "--test-size"),
        ("--lags many", "--lags: give a count"),
        ("--task guess", "--task"),
    ],
)
def test_bad_options_are_named(command, options, message):
    with pytest.raises(InputError, match=message):
        command(f"{FIT} {options}")
    assert not Path("out.h5").exists()


DAYS = pd.Series(pd.date_range("2020-01-01", periods=60, freq="MS") + pd.Timedelta(days=12))
SINCE_1970 = (DAYS - pd.Timestamp(0)).dt.days
AMOUNTS = pd.Series(np.arange(60) * 50.25 + 10)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (AMOUNTS.map("${:,.2f}".format), AMOUNTS),
        (AMOUNTS.map("{:.2f} €".format).str.replace(".", ","), AMOUNTS),
        (AMOUNTS.map("{:.2f}%".format), AMOUNTS / 100),
        (DAYS.dt.date, SINCE_1970),
        (DAYS.astype(str), SINCE_1970),
        (DAYS.dt.strftime("%d/%m/%Y"), SINCE_1970),
        (DAYS.dt.to_period("M"), SINCE_1970 - 12),
    ],
)
def test_a_frames_amounts_and_dates_are_numbers_as_in_a_file(command, cells, values):
    X, y = cells.to_frame("x"), 3 * values + 1
    model = EvoNetRegressor(effort=0.05, random_state=0).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, rtol=0.02)
    np.testing.assert_allclose(model.predict(values.to_frame("x")), model.predict(X))
    np.testing.assert_allclose(model.predict(X.astype(str)[-1:]), model.predict(X)[-1:])
    model.save("saved.h5")
    X.to_csv("new.csv", index=False)
    predicted = table(command("predict saved.h5 new.csv"))["prediction"]
    np.testing.assert_allclose(predicted, model.predict(X))


def test_a_frames_faulty_numbers_are_named():
    model, X = EvoNetRegressor(effort=0.01, random_state=0), pd.DataFrame({"x": AMOUNTS / 100})
    with pytest.warns(UserWarning, match="row 3, column 'x': 'lost' is not a .* for categories"):
        model.fit(X.astype(str).mask(X["x"][2] == X, "lost"), AMOUNTS)
    model.fit((X / 10).map("{:.2f}%".format), AMOUNTS)
    with pytest.raises(InputError, match=r"row 1, column 'x': .* has no percent sign"):
        model.predict(pd.DataFrame({"x": [2.5]}))
    with pytest.raises(InputError, match=r"row 2, column 'x': 'few' is not a plain number\.$"):
        model.predict(pd.DataFrame({"x": ["1%", "few"]}))
    with pytest.raises(InputError, match="use EvoNetClassifier"):
        model.fit(X, ["low", "high"] * 30)


def test_the_commands_take_what_a_user_plainly_means(command, plants):
    X, height, _ = plants
    X.assign(tall=np.where(height == height.max(), "TRUE", "FALSE")).to_csv("p.csv", index=False)
    printed = command("fit p.csv -o out.h5 --effort 0.01 --set interactions=False")
    assert "say nothing of 'TRUE'" in printed
    assert command("explain out.h5 p.csv --label true") == command("explain out.h5 p.csv")
    for name, form in {"m.SQL": "sql", "m.py": "python", "m.txt": "text"}.items():
        command(f"export out.h5 -o {name}")
        assert Path(name).read_bytes().decode() == command(f"export out.h5 --format {form}")
    with pytest.raises(InputError, match="check the arguments"):
        command("predict p.csv out.h5")
    with pytest.raises(InputError, match="as in a job file"):
        command("fit p.csv -o other.h5 --set monotone_constraints={rain:1}")


def test_long_tables_are_written_as_pandas_would_read_them_back(capsys):
    words = ["plain", 'a "b", c', "=1+1", "two\nlines", "é"]
    values = [0.1, -1e-300, 1 / 3, 2.0, 1e22] * 2000
    frame = pd.DataFrame({"=word": pd.Categorical(words * 2000), "value": values})
    written = []
    for write in (write_csv, write_long_csv):
        write(frame, verbatim=False)
        text = io.StringIO(capsys.readouterr().out)
        written.append(pd.read_csv(text, dtype={"value": str}).astype({"value": float}))
    pd.testing.assert_frame_equal(*written, check_exact=True)
    assert written[1]["'=word"][2] == "'=1+1"
