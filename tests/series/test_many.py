"""Many series in one file, or in one index."""

import logging
import pickle
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import distevo
from distevo import EvoNetForecaster, InputError
from distevo.cli import app
from distevo.reading import ReadOptions, read_dataset
from tests.launching import distevo as launch
from tests.making import assert_same_records, perform
from tests.series.rig import reverting

MONTHS = pd.date_range("2019-01-01", periods=66, freq="MS")
COLUMNS = ["forecast", "lower", "upper"]

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def stores(n_stores=12, seed=0):
    """Of very different sizes and starts. The last six months are for checking."""
    random, steps, frames = np.random.default_rng(seed), np.arange(66), []
    for number in range(n_stores):
        cycle = 1 + 0.3 * np.sin(steps * np.pi / 6 + number)
        sales = (10.0 ** (1 + number % 4) * cycle * random.normal(1, 0.02, 66)).round(2)
        frame = pd.DataFrame({"store": f"s{number}", "month": MONTHS, "sales": sales})
        frames.append(frame[2 * (number % 12) :])
    return pd.concat(frames, ignore_index=True)


def before(frame, month=60):
    return frame[frame["month"] < MONTHS[month]]


def indexed(frame):
    return frame.set_index(list(frame.columns[:-1])).iloc[:, 0]


def fitted(series, X=None, **settings):
    return EvoNetForecaster(random_state=0, **{"effort": 0.3} | settings).fit(series, X)


def command(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False).stdout


def table(*arguments):
    return pd.read_csv(StringIO(command(*arguments)))


def run(folder, frame, options=""):
    folder.mkdir(exist_ok=True)
    frame.to_csv(folder / "data.csv", index=False)
    job = f'data = [{{ path = "data.csv"{options} }}]\nmethod = [{{ name = "auto", effort = 0.3 }}]'
    (folder / "job.toml").write_text(job)
    return distevo.run(folder / "job.toml", folder / "out.h5", workers=1)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return run(tmp_path_factory.mktemp("many"), before(stores()))


@pytest.fixture
def read(tmp_path):
    def read(frame, **options):
        frame.to_csv(tmp_path / "data.csv", index=False)
        return read_dataset(tmp_path / "data.csv", ReadOptions(**options))

    return read


def test_every_series_is_forecast_at_its_own_scale(study):
    found, wanted = table("forecast", study.path, "--horizon", 6), stores().groupby("store").tail(6)
    assert found.columns.tolist() == ["store", "date", *COLUMNS]
    assert found["store"].tolist() == wanted["store"].tolist()
    assert found["date"].tolist() == wanted["month"].dt.strftime("%F").tolist()
    assert np.abs(found["forecast"] / wanted["sales"].to_numpy() - 1).mean() < 0.03


def test_the_estimator_answers_with_its_index_and_saves_what_it_forecasts(tmp_path):
    frame = stores().assign(store=lambda f: f["store"].str[1:].astype(int))
    frame.insert(0, "region", np.where(frame["store"] % 2, "north, east", "=south"))
    model = pickle.loads(pickle.dumps(fitted(indexed(before(frame)))))
    found, wanted = model.predict_interval(6), indexed(frame.groupby("store").tail(6))
    assert found.index.tolist() == wanted.index.tolist()
    assert found.index.names == wanted.index.names
    model.save(tmp_path / "m.h5")
    before(frame).sample(frac=1, random_state=0).to_csv(tmp_path / "d.csv", index=False)
    saved = table("forecast", tmp_path / "m.h5", "--horizon", 6)
    assert saved[COLUMNS].to_numpy() == pytest.approx(found.to_numpy(), rel=1e-12)
    assert saved["region"][0] == "'=south"
    again = table("forecast", tmp_path / "m.h5", tmp_path / "d.csv", "--horizon", 6)
    assert again.sort_values(["store", "date"])[COLUMNS].to_numpy() == pytest.approx(found.values)


def test_a_later_file_extends_series_and_brings_new_ones(study, tmp_path):
    frame = before(stores(13), 63)
    is_later = (frame["month"] >= MONTHS[60]) | (frame["store"] == "s12")
    found = []
    for rows in (frame, frame[is_later]):
        rows.to_csv(tmp_path / "later.csv", index=False)
        found.append(study.forecast(3, tmp_path / "later.csv"))
    pd.testing.assert_frame_equal(*found)
    new = found[0][found[0]["store"] == "s12"]
    assert new["forecast"].to_numpy() == pytest.approx(stores(13)["sales"][-3:], rel=0.1)


def test_predict_gives_each_row_what_a_forecast_from_before_it_does(study, tmp_path):
    frame = before(stores()).sample(frac=1, random_state=0)
    frame.to_csv(tmp_path / "all.csv", index=False)
    before(frame, 50).to_csv(tmp_path / "early.csv", index=False)
    predicted = study.predict(tmp_path / "all.csv")["prediction"].set_axis(frame["store"])
    wanted = study.forecast(1, tmp_path / "early.csv").set_index("store")["forecast"]
    found = predicted[(frame["month"] == MONTHS[50]).to_numpy()]
    assert found.to_numpy() == pytest.approx(wanted[found.index].to_numpy())
    assert predicted.isna().sum() == 12


def test_mase_is_that_of_the_forecasts_from_the_test_origins(study, tmp_path):
    frame, errors = before(stores()), []
    for origin in (45, 57):
        before(frame, origin).to_csv(tmp_path / "early.csv", index=False)
        found = study.forecast(12, tmp_path / "early.csv").rename(columns={"date": "month"})
        errors.append(found.merge(frame.astype({"month": found["month"].dtype})))
    errors = (
        pd.concat(errors).eval("error = abs(forecast - sales)").groupby("store")["error"].mean()
    )
    units = before(frame, 45).groupby("store")["sales"].agg(lambda s: s.diff(12).abs().mean())
    assert study.series_scores()["mase"].to_dict() == pytest.approx((errors / units).to_dict())
    assert study.runs["test_mase"][0] == pytest.approx((errors / units).mean())
    assert study.runs["test_mase"][0] < study.runs["seasonal_naive_mase"][0]


@pytest.mark.slow
def test_show_and_the_report_name_the_worst_series(study):
    worst = study.series_scores()["mase"].idxmax()
    lines = command("show", study.path).splitlines()
    assert lines[[line[:6] for line in lines].index("all 12") + 1].startswith(worst + " ")
    assert len(table("show", study.path, "--series")) == 12
    command("report", study.path, "-o", page := study.path.with_name("report.html"))
    assert f">{worst}<" in page.read_text().partition("All series, and the worst")[2]
    gain = 1 - study.runs["test_mase"][0] / study.runs["seasonal_naive_mase"][0]
    assert f"MASE of auto is {gain:.1%} below that of seasonal naive" in page.read_text()


@pytest.mark.slow
def test_test_values_of_any_series_change_no_formula_or_interval(tmp_path):
    frame = before(stores(60))
    frame["sales"] *= 1 + 0.1 * reverting(len(frame)).clip(-5, 5)
    changed = frame.assign(sales=frame["sales"].mask(frame["month"] >= MONTHS[45], 7.0))
    studies = run(tmp_path / "first", frame), run(tmp_path / "second", changed)
    first, second = (each.forecasting().record for each in studies)
    assert studies[0].runs["connections"][0] > 0
    assert studies[0].export("c") == studies[1].export("c")
    assert np.array_equal(first.intervals.width, second.intervals.width)
    assert not np.array_equal(first.series.mase, second.series.mase)


def test_odd_series_fail_no_other(tmp_path, caplog):
    def rows(name, months, sales):
        return pd.DataFrame({"store": name, "month": pd.to_datetime(months), "sales": sales})

    frame = pd.concat(
        [
            before(stores()),
            rows("one", MONTHS[59:60], 5.0),
            rows("flat", MONTHS[:60], 0.0),
            rows("empty", MONTHS[:60], np.nan),
            rows("ended", MONTHS[:9], 3.0),
            rows("twice", MONTHS[[57, 58, 58, 59]], [2.0, 2.0, 9.0, 2.0]),
            rows("typo", [*MONTHS[50:59], "2203-12-01", None], 4.0),
            rows("huge", MONTHS[:60], 1e200),
        ]
    )
    found = run(tmp_path, frame).forecast(1).set_index("store")
    wanted = {"one": 5, "flat": 0, "ended": 3, "twice": 2, "typo": 4, "huge": 1e200}
    assert found["forecast"][12:].to_dict() == pytest.approx(wanted)
    assert found["date"][["ended", "typo"]].tolist() == [MONTHS[9], MONTHS[59]]
    following = stores().groupby("store", sort=False)["sales"].nth(-6)
    assert found["forecast"][:12].to_numpy() == pytest.approx(following, rel=0.1)
    assert all(f"'{name}'" in caplog.text for name in ("empty", "twice", "typo"))


def test_weeks_may_end_on_different_days():
    weeks = {
        day: pd.date_range("2024", periods=22, freq=f"W-{day}") for day in ("MON", "THU", "SUN")
    }
    series = pd.concat({day: pd.Series(1.0, times) for day, times in weeks.items()})
    found = fitted(series.groupby(level=0).head(20)).predict(2)
    assert found.index.tolist() == series.groupby(level=0).tail(2).index.tolist()


def test_a_long_file_is_recognised(read, caplog):
    frame = stores(6)
    numbered = frame.assign(store=frame["store"].str[1:].astype(int) * 7)
    crossed = pd.concat([frame.assign(item=item) for item in "ab"])[["item", *frame]]
    yearly = frame.assign(month=1900 + MONTHS.get_indexer(frame["month"]))
    yearly = yearly.rename(columns={"month": "year"})
    for rows, by in [(frame, 1), (numbered, 1), (yearly, 1), (crossed, 2)]:
        assert read(rows).panel.series.by == tuple(rows.columns[:by])
    assert not read(frame, task="regression").is_ordered
    assert not read(
        frame.sample(frac=2, replace=True, random_state=0).assign(sales=np.arange(732) / 7)
    ).is_ordered
    with caplog.at_level(logging.WARNING):
        assert not read(yearly.assign(x=np.sqrt(yearly["sales"])), target="sales").is_ordered
    assert "give 'store' as `by`" in caplog.text
    with pytest.raises(InputError, match="Add a column that tells them apart to `by`"):
        read(crossed.assign(sales=np.arange(732) / 7), by="store")


@pytest.mark.parametrize(("spelling", "day_first"), [("%d.%m.%Y", True), ("%m/%d/%Y", False)])
@pytest.mark.parametrize("n_stores", [1, 3])
def test_monthly_dates_in_either_order_do_not_pass_for_a_table(read, n_stores, spelling, day_first):
    frame = stores(n_stores)
    spelt = frame.assign(month=frame["month"].dt.strftime(spelling))
    assert np.array_equal(read(spelt).steps, read(frame).steps)
    assert read(spelt).panel.series.calendar.day_first == day_first


def test_a_series_name_in_a_rare_spelling_is_warned_of(read, caplog):
    frame = stores(2).replace({"s0": "north"})
    read(frame)
    assert "different series" not in caplog.text
    frame.loc[0, "store"] = "NORTH"
    assert len(read(frame).panel) == 3
    assert "'NORTH' and 'north' are different series" in caplog.text


def test_fit_counts_series_and_not_their_windows(tmp_path):
    for n_stores, columns, said in [(1, 1, "the whole series"), (2, 0, "all 2 series")]:
        stores(n_stores).iloc[:, columns:].to_csv(data := tmp_path / "data.csv", index=False)
        printed = command("fit", data, "-o", tmp_path / f"{n_stores}.h5", "--test-size", 0)
        assert printed.startswith(f"Refitted on {said}: ")


def test_what_many_series_cannot_do_is_refused():
    with pytest.raises(InputError, match="12 series, and 'tsea' learns one at a time"):
        EvoNetForecaster("tsea").fit(indexed(stores()))
    with pytest.raises(InputError, match="the `loss` can only be"):
        fitted(indexed(stores()), loss="poisson")


@pytest.mark.slow
def test_a_fixed_column_is_an_input_of_the_shared_formula():
    """Series of one kind revert to their mean, and the others do not, which is hard to see in one
    that is short."""
    random, frames = np.random.default_rng(0), []
    for number in range(400):
        values, kind = random.normal(size=24), ["reverts", "alternates"][number % 2]
        for step in range(1, 24):
            values[step] += (0.8 if kind == "reverts" else -0.8) * values[step - 1]
        frames.append(pd.DataFrame({"id": number, "t": range(24), "kind": kind, "y": values}))
    frame = pd.concat(frames).set_index(["id", "t"])
    past, future = frame.groupby("id").head(23), frame["y"].groupby("id").tail(1)
    model = fitted(past["y"], past[["kind"]], horizon=1, effort=1.0)
    assert "kind[t]" in model.model_.columns
    inputs = model.inputs(1)
    assert (
        np.abs(model.predict(1) - future).mean() < 0.9 * np.abs(inputs["smoothed"] - future).mean()
    )
    program = {}
    exec(model.export("python"), program)
    corrections = [program["predict"](row) for row in inputs.to_dict("records")]
    rebuilt = (inputs["smoothed"] + inputs["spread"] * corrections).clip(
        *inputs[["floor", "ceiling"]].T.values
    )
    assert rebuilt.to_numpy() == pytest.approx(model.predict(1).to_numpy())


@pytest.mark.slow
def test_each_series_follows_its_planned_offers():
    frame = stores()
    frame.insert(2, "offer", (np.random.default_rng(0).random(len(frame)) < 0.2) * 1.0)
    frame["sales"] += 0.8 * frame["offer"] * frame.groupby("store")["sales"].transform("mean")
    frame = frame.set_index(["store", "month"])
    past, future = frame.groupby("store").head(-6), frame.groupby("store").tail(6)
    declared = fitted(past["sales"], past[["offer"]], known=["offer"])
    found = declared.predict(6, future[["offer"]])
    assert np.abs(found / future["sales"] - 1).mean() < 0.05
    inferred = fitted(past["sales"].reindex(frame.index), frame[["offer"]]).predict(6)
    assert inferred.to_numpy() == pytest.approx(found.to_numpy())
    with pytest.raises(InputError, match="in the series 's0', 'offer' is known in advance"):
        declared.predict(6)


def with_chaos():
    values = [0.3]
    while len(values) < 152:
        values.append(3.8 * values[-1] * (1 - values[-1]))
    walks = np.random.default_rng(0).normal(size=(5, 152)).cumsum(axis=1)
    columns = {f"walk {n}": walk for n, walk in enumerate(walks)} | {"chaos": values}
    return (
        pd.DataFrame(columns)
        .rename_axis("step")
        .melt(ignore_index=False, var_name="name")
        .reset_index()
    )


def test_only_a_series_that_gains_by_it_gets_its_own_formula(tmp_path):
    frame = with_chaos()
    study = run(tmp_path, frame[frame["step"] < 150], ", test_size = 0")
    assert study.series_scores().query("own_formula").index.tolist() == ["chaos"]
    assert study.forecast(2)["forecast"][-2:].tolist() == pytest.approx(
        frame["value"][-2:], abs=0.03
    )
    assert "value[t-1]" in command("export", study.path, "--series", "chaos")
    assert "series 0" in study.timings()["stage"].tolist()


@pytest.mark.slow
def test_pauses_and_threads_change_no_bit(read):
    series = with_chaos().set_index(["name", "step"])["value"]
    one, two = (fitted(series, n_jobs=n_jobs).predict_interval(5) for n_jobs in (1, 2))
    assert one.equals(two)
    dataset = read(with_chaos())
    records = [perform(dataset, lambda: pause, name="auto", effort=0.3) for pause in (False, True)]  # noqa: B023
    assert_same_records(*records)


@pytest.mark.slow
def test_ranks_give_the_bits_of_one_process(tmp_path):
    alone = run(tmp_path, with_chaos())
    launch("run", tmp_path / "job.toml", "-o", tmp_path / "ranks.h5", ranks=3)
    ranks = distevo.load(tmp_path / "ranks.h5")
    assert ranks.timings()["worker"].str.startswith("rank").all()
    assert ranks.series_scores().equals(alone.series_scores())
    assert ranks.forecast(5).equals(alone.forecast(5))
