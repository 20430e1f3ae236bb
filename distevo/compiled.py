"""The options that every Numba function in distevo is compiled with."""

import contextlib
import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_compiler: Any = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)


def _digest_of_compiled_sources() -> str:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    compiled = (text for text in sources if b"distevo.compiled" in text or b"import numba" in text)
    return hashlib.sha256(b"".join(compiled)).hexdigest()[:12]


_SOURCES = _digest_of_compiled_sources()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    # Numba notices an edit to the function's own file, but not to the files of those it calls.
    # The cache is filed under the qualified name, so the digest retires stale machine code.
    function.__qualname__ += f"_{_SOURCES}"
    dispatcher = _compiler()(function)
    with contextlib.suppress(RuntimeError):  # nowhere to write: compile in every process
        dispatcher.enable_caching()
    return dispatcher


def step(function: Function) -> Function:
    """Compile a part of a kernel. It counts no references, so cannot allocate or return arrays."""
    return _compiler(_nrt=False, no_cpython_wrapper=True)(function)


def inline(function: Function) -> Function:
    """Compile a step so small or so hot that it must be merged into its caller."""
    return _compiler(_nrt=False, no_cpython_wrapper=True, forceinline=True)(function)


def view(function: Function) -> Function:
    """Compile a function that returns arrays. It counts references only if its caller does."""
    return _compiler(inline="always")(function)
