"""Imports plug-ins from a snapshot of their sources.

They live under a package name of their own, and only their own `import` statements find them by their plain
names. So no file in a plug-ins folder can stand in for a module that Python or Tidegate imports.
"""

import builtins
import linecache
import sys
from collections.abc import Mapping, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any

PACKAGE = "tidegate_plugins"


class Importer(MetaPathFinder, Loader):
    """A process has one at a time. Modules keep their real `__file__`, to find data beside them."""

    def __init__(self, folder: Path, sources: Mapping[str, bytes]) -> None:
        self._folder, self._sources = folder, sources
        self._folders = {str(parent) for name in sources for parent in Path(name).parents}
        self._builtins = {**vars(builtins), "__import__": self._import}
        sys.meta_path[:] = [self, *(each for each in sys.meta_path if not isinstance(each, Importer))]
        for name in [name for name in sys.modules if name.partition(".")[0] == PACKAGE]:
            del sys.modules[name]

    def has(self, module: str) -> bool:
        path = module.replace(".", "/")
        return all(map(str.isidentifier, module.split("."))) and (
            f"{path}.py" in self._sources or path in self._folders
        )

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, module = fullname.partition(".")
        if package != PACKAGE or (module and not self.has(module)):
            return None
        stem = module.replace(".", "/")
        file = next((each for each in (f"{stem}/__init__.py", f"{stem}.py") if each in self._sources), None)
        origin = file and str(self._folder / file)
        spec = ModuleSpec(fullname, self, origin=origin, loader_state=file, is_package=file != f"{stem}.py")
        spec.has_location = file is not None
        return spec

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        if file := module.__spec__.loader_state:
            source, origin = self._sources[file], str(module.__spec__.origin)
            code = compile(source, origin, "exec", dont_inherit=True)
            # Tracebacks, and the docs of a step's options, come from these lines and not from the disk's.
            linecache.cache[origin] = (len(source), None, decode_source(source).splitlines(True), origin)
            vars(module)["__builtins__"] = self._builtins
            exec(code, vars(module))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top = name.partition(".")[0]
        if level or top == "tidegate" or top in sys.stdlib_module_names or not self.has(top):
            return builtins.__import__(name, globals, locals, fromlist, level)
        found = builtins.__import__(f"{PACKAGE}.{name}", globals, locals, fromlist)
        return found if fromlist else sys.modules[f"{PACKAGE}.{top}"]
