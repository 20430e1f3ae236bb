import sys
import threading

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from distevo.cli import app


@pytest.fixture
def command(monkeypatch, tmp_path):
    """Run a command in this process and in `tmp_path`, and return its standard output."""
    monkeypatch.chdir(tmp_path)
    for name in ("distevo.cli.fit", "distevo.cli.run"):
        monkeypatch.setattr(sys.modules[name], "stop_on_signals", threading.Event)

    def run(line):
        result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


@pytest.fixture
def plants():
    """Numeric and nominal features with gaps, a number and a class that depend on both."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "leaf size": random.uniform(1, 9, 120).round(2),
            "rain": random.normal(50, 20, 120).round(1),
            "soil": random.choice(["clay", "loam", "sand"], 120),
        }
    )
    height = (frame["leaf size"] + 4 * (frame["soil"] == "loam")).round(2).rename("height")
    kind = pd.cut(height, [0, 4, 8, 99], labels=["10", "9", "100"]).astype(str).rename("kind")
    return frame.mask(random.random(frame.shape) < 0.03), height, kind


@pytest.fixture
def sales():
    """A monthly series that follows its `offer`."""
    random = np.random.default_rng(0)
    months = pd.date_range("2010-01-01", periods=96, freq="MS", name="month")
    offer = random.integers(4, size=96)
    sold = 50 + 10 * offer + 3 * np.sin(np.arange(96) * np.pi / 6) + random.normal(0, 0.3, 96)
    return pd.DataFrame({"offer": offer, "sold": sold.round(2)}, months)
