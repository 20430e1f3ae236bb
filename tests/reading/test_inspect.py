import json

import pytest
import typer
from typer.testing import CliRunner

from distevo.cli.inspect import inspect
from distevo.errors import InputError
from tests.reading.tables import CLEAN, csv_of


def run(*arguments):
    app = typer.Typer()
    app.command()(inspect)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_json_says_what_was_read(write):
    assert json.loads(run(write(CLEAN + "1,red,2,\n"), "--json", "--drop", "count")) == {
        "rows": 5,
        "rows_without_target": 1,
        "target": "class",
        "classes": ["no", "sí"],
        "missing_cells": 3,
        "features": [{"name": "width", "kind": "numeric"}, {"name": "colour", "kind": "nominal"}],
        "ignored": [{"name": "count", "reason": "listed under drop"}],
    }


def test_a_continuous_target_has_no_classes(write):
    path = write(CLEAN)
    assert json.loads(run(path, "--json", "--target", "Width"))["classes"] == []
    assert "the target is continuous" in run(path, "--target", "width")


def test_names_are_not_markup(write):
    assert "[bold]a[/b] :smile:  numeric" in run(write(csv_of(**{"[bold]a[/b] :smile:": [1, 2]})))


def test_it_finds_what_a_run_would_refuse(write):
    with pytest.raises(InputError, match="line 3, column 'width'"):
        run(write(CLEAN.replace("2.25", "two")))
    with pytest.raises(InputError, match="--decimal"):
        run(write(CLEAN), "--decimal", ";")


def test_it_names_the_weight_and_the_exposure(write):
    path = write("years,x,y,w\n1,1,0,1\n0,2,0,2\n2,3,1,3\n1,4,1,0\n")
    summary = json.loads(run(path, "--json", "--weight", "w", "--exposure", "years"))
    assert (summary["rows"], summary["weight"], summary["exposure"]) == (2, "w", "years")
    assert summary["features"] == [{"name": "x", "kind": "numeric"}]
