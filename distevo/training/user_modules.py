"""The modules beside a job file that a custom loss imports. They travel as their source."""

import ast
import builtins
import hashlib
import importlib
import json
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import decode_source, resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

_registering = threading.Lock()


class Source(NamedTuple):
    text: str
    is_package: bool


def _read(name: str, folders: Sequence[Path]) -> Source | None:
    parts = name.split(".")
    if parts[0] == "distevo" or not all(part and "/" not in part for part in parts):
        return None
    for place in (folder.joinpath(*parts) for folder in folders):
        for file in (place / "__init__.py", place.with_name(f"{place.name}.py")):
            if file.is_file():
                return Source(decode_source(file.read_bytes()), file.name == "__init__.py")
    return None


def _imported_names(name: str, source: Source) -> Iterator[str]:
    """Every name that an `import` statement in the module could mean as a module."""
    package = name if source.is_package else name.rpartition(".")[0]
    for node in ast.walk(ast.parse(source.text, f"{name}.py")):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            # The root stands for the job's folder, which a relative import may reach.
            relative = "." * node.level + (node.module or "")
            base = resolve_name(relative, f"root.{package}".rstrip(".")) if node.level else relative
            names = [base, *(f"{base}.{alias.name}" for alias in node.names)]
            yield from (each.removeprefix("root.") for each in names) if node.level else names


def find_sources(module: str, folders: Sequence[Path]) -> dict[str, Source]:
    """A module in `folders`, and all there that it imports. Empty if it is not there itself."""
    sources: dict[str, Source] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) in sources or (source := _read(name, folders)) is None:
            continue
        sources[name] = source
        waiting += _imported_names(name, source)
        while name := name.rpartition(".")[0]:
            if _read(name, folders) is None:  # It is a folder without an `__init__.py`.
                sources[name] = Source("", is_package=True)
            waiting.append(name)
    return dict(sorted(sources.items()))


class _Importer(MetaPathFinder, Loader):
    """Serves the sources as a package of their own, so that they shadow no other module, and
    an edited version never meets an earlier one."""

    def __init__(self, root: str, sources: Mapping[str, Source]) -> None:
        self._root = root
        self._sources = {f"{root}.{name}": source for name, source in sources.items()}
        self._sources[root] = Source("", is_package=True)

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        source = self._sources.get(fullname)
        return source and ModuleSpec(fullname, self, is_package=source.is_package)

    def get_source(self, fullname: str) -> str:
        """Tracebacks quote from this."""
        return self._sources[fullname].text

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        file = module.__name__.removeprefix(f"{self._root}.").replace(".", "/") + ".py"
        exec(compile(self.get_source(module.__name__), file, "exec"), vars(module))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top = f"{self._root}.{name.partition('.')[0]}"
        if level or top not in self._sources:
            return __import__(name, globals, locals, fromlist, level)
        module = __import__(f"{self._root}.{name}", fromlist=fromlist)
        return module if fromlist else sys.modules[top]


def import_from_sources(module: str, sources: Mapping[str, Source]) -> ModuleType:
    root = "_distevo_loss_" + hashlib.sha256(json.dumps(sources).encode()).hexdigest()[:12]
    with _registering:
        if root not in sys.modules:
            sys.meta_path.insert(0, _Importer(root, sources))
            importlib.import_module(root)
    return importlib.import_module(f"{root}.{module}")
