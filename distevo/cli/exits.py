"""Exit codes, besides 0 for done."""

FAILED = 1
BAD_INPUT = 2
RUN_AGAIN = 75
"""Stopped by a signal, with its work saved. This is `EX_TEMPFAIL`."""
