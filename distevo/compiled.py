"""The options that every Numba function in distevo is compiled with."""

import contextlib
import hashlib
import logging
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import llvmlite.binding
import numba
from numba.core import caching, codegen, compiler, compiler_machinery, lowering, typed_passes
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

_USES_DECORATOR = re.compile(rb"@(kernel|step|branchy_step|inline|view)\b")
_IMPORT = re.compile(rb"^from distevo\.?([\w.]*) import (\([^)]*|.*)", re.MULTILINE)

_log = logging.getLogger(__name__)


def target_cpu() -> str:
    """The CPU that Numba compiles for, which is this one unless Numba's variables name another."""
    config: Any = numba.config
    name = config.CPU_NAME or llvmlite.binding.get_host_cpu_name()
    if config.CPU_FEATURES:
        return f"{name} {config.CPU_FEATURES}"
    return f"{name} without AVX" if os.environ.get("NUMBA_ENABLE_AVX") == "0" else name


def compiled_sources(package: Path = Path(__file__).parent) -> dict[Path, bytes]:
    """The modules with compiled functions and all that they import, as constants are built in."""
    sources = {path: path.read_bytes() for path in package.rglob("*.py")}
    found: set[Path] = set()
    waiting = [path for path, text in sources.items() if _USES_DECORATOR.search(text)]
    while waiting:
        if (path := waiting.pop()) in sources and path not in found:
            found.add(path)
            for module, names in _IMPORT.findall(sources[path]):
                place = package.joinpath(*module.decode().split("."))
                waiting += [place.with_suffix(".py"), place / "__init__.py"]
                waiting += [place / f"{name}.py" for name in re.findall(r"\w+", names.decode())]
    return {path: sources[path] for path in sorted(found)}


@cache
def _cache_digest() -> str:
    # Numba notices an edit to a function's own file, but not to the files of those that it calls.
    # It also numbers its files without a lock, so two CPU types could load each other's code.
    cpu = f"{target_cpu()} {codegen.get_host_cpu_features()}".encode()
    return hashlib.sha256(b"".join([cpu, *compiled_sources().values()])).hexdigest()[:12]


class _Cache(caching.FunctionCache):
    """A cache that is full, damaged or unreadable costs a compilation, and never the run."""

    has_warned = False

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # Numba's own method first imports all that compiling needs. Loading needs only this.
            rtsys.initialize(target_context)
            loaded = self._load_overload(sig, target_context)
        except Exception:
            with contextlib.suppress(OSError):
                self.flush()
            return None
        # Two processes that save different signatures at once can take the same file name.
        return loaded if loaded is not None and loaded.signature.args == tuple(sig) else None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception as error:
            if not _Cache.has_warned:
                _Cache.has_warned = True
                _log.warning(
                    "Cannot save compiled code in %s (%s), so it will be compiled again next time. "
                    "Set NUMBA_CACHE_DIR to a folder with room.",
                    *(self.cache_path, error),
                )


def _compiler(keeps_loops: bool = False, **options: Any) -> Any:
    """`numba.njit`, with two attributes for LLVM that Numba has no options for."""
    pipeline = _PIPELINES[keeps_loops]
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return numba.njit(pipeline_class=pipeline, **options)


def _pipeline(keeps_loops: bool) -> type:
    class Lower(lowering.Lower):
        def pre_lower(self) -> None:
            super().pre_lower()
            # Vectors that do not fit the registers would else straddle cache lines on the stack.
            self.function.attributes.alignstack = 64
            if keeps_loops:
                self.function.attributes.add("optsize")

    @compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
    class Lowering(typed_passes.NativeLowering):
        _name, lowering_class = f"distevo_lowering_{keeps_loops}", Lower

    class Pipeline(compiler.Compiler):
        def define_pipelines(self) -> list[Any]:
            (manager,) = super().define_pipelines()
            manager.passes = [
                (Lowering if each is typed_passes.NativeLowering else each, description)
                for each, description in manager.passes
            ]
            manager.finalize()
            return [manager]

    return Pipeline


_PIPELINES = _pipeline(False), _pipeline(True)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    function.__qualname__ += f"_{_cache_digest()}"  # The cache's files are named after this.
    dispatcher = _compiler()(function)
    with contextlib.suppress(RuntimeError):  # With nowhere to write, every process compiles.
        dispatcher._cache = _Cache(function)
    return dispatcher


def step(function: Function) -> Function:
    """Compile a part of a kernel. It counts no references, so cannot allocate or return arrays."""
    return _compiler(_nrt=False, no_cpython_wrapper=True)(function)


def branchy_step(function: Function) -> Function:
    """Compile a step whose loops are short and of ever-changing lengths. Unrolling them would only
    add branches that the CPU cannot foresee."""
    return _compiler(True, _nrt=False, no_cpython_wrapper=True)(function)


def inline(function: Function) -> Function:
    """Compile a step so small or so hot that it must be merged into its caller, which decides
    whether its loops are unrolled."""
    return _compiler(True, _nrt=False, no_cpython_wrapper=True, forceinline=True)(function)


def view(function: Function) -> Function:
    """Compile a function that returns arrays. It counts references only if its caller does."""
    return _compiler(inline="always")(function)
