"""`distevo predict`."""

from pathlib import Path
from typing import Annotated

import typer

from distevo.cli.arguments import ModelNumber, Results, RunNumber, Verbatim
from distevo.cli.tables import write_csv
from distevo.errors import InputError


def predict(
    results: Results,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="The rows to predict.")],
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    run: RunNumber = None,
    member: ModelNumber = None,
    verbatim: Verbatim = False,
) -> None:
    """Write CSV with a prediction for each row of DATA, in order."""
    import pandas as pd

    from distevo.data.reading import ReadOptions, read_features
    from distevo.study.results import Study

    study = Study(results)
    model, training = study.model(run, member), study.data_of(run)
    if proba and not model.classes:
        raise InputError(f"{results} holds a regression, which has no classes. Drop --proba.")
    if training.get("series"):
        write_csv(pd.DataFrame({"prediction": study.one_step(data, run, member)}), verbatim)
        return
    needed = dict(zip(model.columns, model.levels, strict=True))
    options = ReadOptions(**training["reading"])
    others = {"target": training["target"], "ignored": training["ignored"]}
    table = read_features(data, needed, options, training["columns"], **others)
    if not model.classes:
        write_csv(pd.DataFrame({"prediction": model.predict(table)}), verbatim)
        return
    probabilities = model.predict(table)
    frame = pd.DataFrame(probabilities, columns=model.classes).iloc[:, : None if proba else 0]
    predictions = pd.Categorical.from_codes(probabilities.argmax(axis=1), model.classes)
    frame.insert(0, "prediction", predictions, allow_duplicates=True)
    write_csv(frame, verbatim)
