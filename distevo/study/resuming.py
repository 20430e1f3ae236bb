"""Taking up what an output holds, under a job that may have changed since."""

import logging
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from distevo.errors import DamagedFile, InputError
from distevo.store.files import committed_files, set_aside
from distevo.store.format import ORDER, Header
from distevo.store.merge import DROPPED
from distevo.store.reader import Reader
from distevo.store.writer import Writer
from distevo.study.changes import relabel
from distevo.study.design import Design

_log = logging.getLogger(__name__)


class Stored(NamedTuple):
    """What an output holds."""

    header: Header
    is_merged: bool = False
    n_changed: int = 0
    """How many of its runs the job has changed or removed."""
    is_renumbered: bool = False


def check_one_job(reader: Reader, output: Path) -> None:
    """The runs of all a study's files must be runs of its latest job."""
    *earlier, (latest, _) = reader.headers.items()
    for file, (_, header) in zip(reader.files, earlier, strict=False):
        if header["job"] != reader.header["job"]:
            _, changes, is_renumbered = relabel(file, header["job"], reader.header["job"])
            if changes or is_renumbered:
                raise InputError(
                    f"{latest.parent} holds runs of another job than {output} does. Nothing was "
                    "changed. Move one of the two away."
                )


def mark_stored_runs(design: Design, output: Path, may_discard: bool = False) -> Stored:
    """Tell the design which of its runs `output` has. This writes nothing."""
    if not committed_files(output.resolve()):
        return Stored({"environments": []})
    with closing(Reader(output)) as reader:
        check_one_job(reader, output)
        design.keep_old_streams(job := reader.header["job"])
        files = [relabel(file, job, design.description) for file in reader.files]
        changes = [change for file in files for change in file.changes]
        if changes and not may_discard:
            place = output if output.exists() else next(iter(reader.headers)).parent
            remedy = (
                "Choose another output, or remove that one."
                if job.get("refit") or design.description["refit"]
                else f"`--discard-changed` drops the runs that differ ({len(changes):,} of "
                f"{len(reader):,}) and keeps the rest. Or choose another output."
            )
            raise InputError(
                f"{place} belongs to another job: {changes[0]}. Nothing was changed. {remedy}"
            )
        for cell in design.cells.values():
            cell.is_stored[:] = False
        for source, _, _ in files:
            columns = (source.column(f"runs/{name}")[:].tolist() for name in ORDER)
            for name, label, repeat, fold, variant in zip(*columns, strict=True):
                if variant != DROPPED:
                    cell = design.cells[name.decode(), label.decode(), variant]
                    cell.is_stored[repeat, fold] = True
        n_kept = sum(np.count_nonzero(cell.is_stored) for cell in design.cells.values())
        is_renumbered = any(file.is_renumbered for file in files)
        return Stored(reader.header, reader.is_merged, len(reader) - int(n_kept), is_renumbered)


def resume(design: Design, output: Path, writer: Writer, may_discard: bool) -> Stored:
    """As `mark_stored_runs`, but damaged parts are set aside and the output is made to fit."""
    while True:
        try:
            stored = mark_stored_runs(design, output, may_discard)
            break
        except DamagedFile as damage:
            if damage.path == output.resolve():
                raise
            set_aside(damage, output)
    if not (stored.n_changed or stored.is_renumbered):
        return stored
    # There are two steps, so that no kill can leave files that number the variants differently.
    if not stored.is_merged:
        writer.merge_into_output(stored.header)
    header: Header = design.header(stored.header["environments"]) | {"failures": []}
    with closing(Reader(output)) as reader:
        source, _, _ = relabel(reader.files[0], stored.header["job"], design.description)
        writer.replace_output(header, [source])
    if stored.n_changed:
        _log.warning("Discarded the runs that the job has changed: %d.", stored.n_changed)
    return mark_stored_runs(design, output)
