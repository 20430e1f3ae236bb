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
        if self.path.parent.suffix == ".parts":
            remedy = "`distevo run` sets it aside, and computes its runs again."
        elif self.path.suffix in (".h5", ".hdf5"):
            remedy = "Restore it from a copy, or run the study into another output."
        else:
            remedy = "If it is not the output of `distevo fit` or `run`, check the arguments."
        return f"{self.path} cannot be read as distevo results: {self.fault}. {remedy}"


class StorageError(OSError):
    """Results could not be written. What was committed before is intact."""
