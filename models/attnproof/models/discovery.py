"""Finding modules and names late, so that a command loads only what it uses."""

import pkgutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType


def lazy_exports(package: str, homes: Mapping[str, Sequence[str]]) -> Callable[[str], object]:
    """A module `__getattr__` for names whose home modules load heavy libraries."""
    home_of = {name: home for home, names in homes.items() for name in names}

    def find(name: str) -> object:
        if name not in home_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{home_of[name]}"), name)

    return find


def notebook_html(subject: object) -> str:
    """Reports belong to `verify`, which this package reaches only through an entry point."""
    from importlib.metadata import entry_points

    return str(entry_points(group="attnproof.display")["html"].load()(subject))


def submodules(package: str) -> Iterator[ModuleType]:
    """Every module directly inside a package, in the order of their names."""
    for found in pkgutil.iter_modules(import_module(package).__path__):
        yield import_module(f"{package}.{found.name}")


def in_each_package(parent: str, name: str) -> Iterator[ModuleType]:
    """The module of this name in every package under `parent` that has one."""
    for folder in import_module(parent).__path__:
        for file in sorted(Path(folder).glob(f"*/{name}.py")):
            yield import_module(f"{parent}.{file.parent.name}.{name}")
