import re
import subprocess
import sys

import pytest


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the soak relies on Linux's SIGIO")
def test_a_short_soak_damages_nothing(pytestconfig):
    soak = [sys.executable, "-m", "benchmarks.soak", "--kills", "27", "--seed", "1"]
    report = subprocess.check_output(soak, cwd=pytestconfig.rootpath, text=True, timeout=900)
    assert len(re.findall(r" 3 (?:master|worker) ", report)) == 9
    assert re.findall(r"(\d+) (?:unreadable|lost|differing) ", report) == ["0", "0", "0"]
