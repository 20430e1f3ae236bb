"""The errors that are reported to users as one message, without a traceback."""

from pathlib import Path


class InputError(ValueError):
    """A bad job, data file or option. The message names the file, the cause and the remedy."""


class DamagedFile(InputError):
    """A stored file breaks its format, or fails its checksum."""

    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(path, fault)
        self.path, self.fault = path, fault

    def __str__(self) -> str:
        remedy = (
            "`distevo run` sets it aside, and computes its runs again."
            if self.path.parent.suffix == ".parts"
            else "Restore it from a copy, or run the study into another output."
        )
        return f"{self.path} cannot be read as distevo results: {self.fault}. {remedy}"


class StorageError(OSError):
    """Results could not be written. What was committed before is intact."""
