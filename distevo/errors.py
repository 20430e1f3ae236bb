"""The errors that are reported to users as one message, without a traceback."""


class InputError(ValueError):
    """A bad job, data file or option. The message names the file, the cause and the remedy."""


class StorageError(OSError):
    """Results could not be written. What was committed before is intact."""
