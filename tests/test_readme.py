"""The examples of the README and of the docstrings, run as they are written."""

import doctest
import os
import re
import subprocess
from pathlib import Path

import pytest

import distevo
from tests.launching import BIN

ROOT = Path(__file__).parents[1]
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)


def blocks(language):
    return [text for kind, text in BLOCKS if kind == language and not text.startswith("make")]


def test_the_shell_examples(tmp_path):
    (job,) = blocks("toml")
    (tmp_path / "job.toml").write_text(job)
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    script = ["sh", "-ec", "".join(blocks("sh"))]
    printed = subprocess.check_output(script, cwd=tmp_path, env=environment, text=True, timeout=280)
    assert 'P("setosa")' in printed
    assert "#include <math.h>" in (tmp_path / "iris.c").read_text()
    assert len(distevo.load(tmp_path / "study.h5").runs) == 3 * (8 + 1)
    assert "tsea" in (tmp_path / "study.html").read_text()


def test_the_python_example(capsys):
    (example,) = blocks("python")
    names = {}
    exec(example, names)
    assert names["model"].score(names["X"], names["y"]) > 0.95
    assert "proline" in capsys.readouterr().out


@pytest.mark.parametrize(
    "name", ["EvoNetClassifier", "EvoNetRegressor", "EvoNetForecaster", "Study"]
)
def test_the_example_that_help_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example, *_ = doctest.DocTestFinder(recurse=False).find(getattr(distevo, name))
    failed, attempted = doctest.DocTestRunner().run(example)
    assert failed == 0 < attempted


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_to_pages_and_headings_that_exist(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
