"""What one Python file of the user's sees around it, kept apart from what other files see.

`python file.py` gives a file its own module table, search path, folder and environment. Several
files share our process, so each has these put in place only while its own code may run.
"""

from __future__ import annotations

import builtins
import importlib
import os
import pkgutil
import sys
import sysconfig
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import EXTENSION_SUFFIXES, FrozenImporter, ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

_STANDARD = tuple({sysconfig.get_path(name) + os.sep for name in ("stdlib", "platstdlib")})
_PACKAGE_FOLDERS = frozenset({"site-packages", "dist-packages"})


def is_users(module: ModuleType | None) -> bool:
    """False for attnproof, the standard library and installed packages."""
    return module is None or _are_users(getattr(module, "__dict__", {}))


def is_users_code(names: Mapping[str, Any]) -> bool:
    """The same, from a function's globals. Those of a notebook or of `exec` name no file."""
    own = str(names.get("__name__")).partition(".")[0] == "attnproof"
    return not own and (not names.get("__file__") or _are_users(names))


def _are_users(names: Mapping[str, Any]) -> bool:
    name, file = str(names.get("__name__", "")), names.get("__file__")
    # A folder without __init__.py is a package with no file.
    places = [file] if file else names.get("__path__", ())
    return name == "__main__" or (_top(name) != "attnproof" and not all(map(_installed, places)))


def _installed(place: str | os.PathLike[str]) -> bool:
    return os.fspath(place).startswith(_STANDARD) or not _PACKAGE_FOLDERS.isdisjoint(
        Path(place).parts
    )


def _top(name: str) -> str:
    return name.partition(".")[0]


def _taken_out(packages: Collection[str]) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if _top(name) in packages}


class Neighbourhood:
    """A neighbour that is named like a library is given to the user's code, and to no library."""

    active: ClassVar[Neighbourhood | None] = None

    def __init__(self, file: Path) -> None:
        self.file, self._folder = file, str(file.resolve().parent)
        self.modules: dict[str, ModuleType] = {}
        self._shadows: dict[str, ModuleType] = {}
        self._shadowing: set[str] = set()
        self._library_path = [place for place in sys.path if _installed(os.path.join(place, ""))]
        self.outer_path = [os.path.abspath(place) for place in sys.path]
        self._path, self._cwd = [self._folder, *sys.path], os.getcwd()
        self._environment = dict(os.environ)
        beside = {found.name for found in pkgutil.iter_modules([self._folder])}
        # Python finds these without looking at its path, or has them before it runs the file.
        beside -= {"attnproof", "__main__", "encodings", *sys.builtin_module_names}
        beside = {name for name in beside if FrozenImporter.find_spec(name) is None}
        self._contested = {name for name in beside if self._is_library(name)}
        self._own = beside - self._contested

    def __reduce__(self) -> tuple[Any, ...]:
        """It means nothing to a worker or a digest. A fresh child is given `travelling()`."""
        return type(None), ()

    def _is_library(self, name: str) -> bool:
        found = PathFinder.find_spec(name, self._library_path)
        return bool(found and found.origin and os.path.dirname(found.origin) != self._folder)

    def travelling(self) -> dict[str, Any]:
        """While it is entered: all that a fresh interpreter needs to be inside it too."""
        own = self._arrived()
        loaded = {name: x for name, x in sys.modules.items() if _top(name) in own}
        return vars(self) | {"modules": loaded, "_path": list(sys.path), "_cwd": os.getcwd()}

    @classmethod
    def arrived_with(cls, state: Mapping[str, Any]) -> Neighbourhood:
        here = cls.__new__(cls)
        vars(here).update(state, _environment=dict(os.environ))
        return here

    @contextmanager
    def entered(self) -> Iterator[None]:
        if Neighbourhood.active is self:
            yield
            return
        outside = Neighbourhood.active, list(sys.path), os.getcwd(), dict(os.environ), sys.argv
        hidden = _taken_out(self._own | {*map(_top, self.modules)})
        self._before = {*map(_top, sys.modules)}
        sys.modules.update(self.modules)
        self._put(self, self._path, self._cwd, self._environment, [str(self.file)])
        try:
            with self._telling_importers_apart():
                yield
        finally:
            self.modules = _taken_out(self._arrived())
            sys.modules.update(hidden)
            self._path, self._cwd, self._environment = list(sys.path), os.getcwd(), dict(os.environ)
            self._put(*outside)

    @staticmethod
    def _put(
        active: Neighbourhood | None,
        path: Sequence[str],
        cwd: str,
        environment: Mapping[str, str],
        argv: list[str],
    ) -> None:
        Neighbourhood.active, sys.path[:], sys.argv = active, path, argv
        os.chdir(cwd)
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update({k: x for k, x in environment.items() if os.environ.get(k) != x})
        # A relative entry such as "lib" leads elsewhere from another folder.
        for place in [place for place in sys.path_importer_cache if not os.path.isabs(place)]:
            del sys.path_importer_cache[place]

    def _arrived(self) -> set[str]:
        """The user's packages that came since entering. Compiled ones cannot be loaded twice."""
        new = {name: x for name, x in list(sys.modules.items()) if _top(name) not in self._before}
        files = {name: getattr(x, "__dict__", {}).get("__file__") or "" for name, x in new.items()}
        native = {_top(name) for name in new if files[name].endswith(tuple(EXTENSION_SUFFIXES))}
        return {name for name, x in new.items() if "." not in name and x and is_users(x)} - native

    @contextmanager
    def _telling_importers_apart(self) -> Iterator[None]:
        if not self._contested:
            yield
            return
        plain: tuple[Any, Any] = builtins.__import__, importlib.import_module
        builtins.__import__, importlib.import_module = map(self._by_importer, plain)
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            builtins.__import__, importlib.import_module = plain
            with suppress(ValueError):
                sys.meta_path.remove(self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """As a finder: it leads libraries past the neighbours that are named like other ones."""
        if name in self._contested and name not in self._shadowing:
            return PathFinder.find_spec(name, self._library_path)
        return None

    def _by_importer(self, plain: Callable[..., ModuleType]) -> Callable[..., ModuleType]:
        def importing(name: str, *rest: Any, **named: Any) -> ModuleType:
            importer = sys._getframe(1).f_globals
            relative = name.startswith(".") or named.get("level", rest[3] if rest[3:] else 0)
            top = _top(importer.get("__package__") or "" if relative else name)
            if top not in self._contested - self._shadowing or not is_users_code(importer):
                return plain(name, *rest, **named)
            library = _taken_out({top})
            sys.modules.update({k: x for k, x in self._shadows.items() if _top(k) == top})
            self._shadowing.add(top)
            try:
                return plain(name, *rest, **named)
            finally:
                self._shadowing.remove(top)
                self._shadows |= _taken_out({top})
                sys.modules.update(library)

        return importing
