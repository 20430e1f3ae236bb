import re
import subprocess
import sys

import pytest


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the soak relies on Linux's signals")
@pytest.mark.parametrize(("mode", "n_faults"), [("kill", 22), ("ulfm", 8), ("freeze", 2)])
def test_a_short_soak_damages_nothing(pytestconfig, mode, n_faults):
    soak = [sys.executable, "-m", "benchmarks.soak", mode, f"--count={n_faults}", "--seed=1"]
    soak += ["--silence=6"] if mode == "freeze" else []
    report = subprocess.check_output(soak, cwd=pytestconfig.rootpath, text=True, timeout=900)
    assert f" {n_faults} faults" in report
    assert re.findall(r"(\d+) (?:unreadable|lost|differing) ", report) == ["0", "0", "0"]
