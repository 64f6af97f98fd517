"""Running the user's Python, and showing its errors at the user's own line."""

import linecache
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import FunctionType, ModuleType, UnionType
from typing import Any

import attnproof.models
from attnproof.models.errors import InputError, UndecidedError, UndefinedError
from attnproof.models.files import about_file, read_text
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.runtime.neighbourhood import Neighbourhood
from attnproof.verify.tracing.rewriting import compile_guarded

_NOT_THE_USERS = (
    str(Path(attnproof.models.__file__).parent),
    str(Path(__file__).parents[1]),
    sysconfig.get_path("stdlib"),
    sysconfig.get_path("purelib"),
    "<frozen",
)


@contextmanager
def user_code() -> Iterator[None]:
    """Turn any error into an `InputError` at the last line of the user's that led to it."""
    try:
        yield
    except (MemoryError, NotApplicableError, UndecidedError, UndefinedError):
        raise
    except SyntaxError as error:
        raise InputError(f"SyntaxError: {error.msg}", error.filename, error.lineno) from None
    except (Exception, SystemExit) as error:
        if isinstance(error, InputError) and error.file is not None:
            raise
        cause = error.cause if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        if isinstance(error, TypeError) and not isinstance(error, InputError) and "Letter" in cause:
            cause += "; a symbolic token is not text: write c == token, or c.is_in(tokens)"
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if not frame.filename.startswith(_NOT_THE_USERS)]
        raise InputError(cause, *((own[-1].filename, own[-1].lineno) if own else ())) from None


class UserFile:
    """A Python file, run as a script would be. `names` are those that it defines."""

    def __init__(self, path: Path) -> None:
        with about_file(path):
            source = read_text(path)
            linecache.checkcache(str(path))
            self.path, self.home = path, Neighbourhood(path)
            module = ModuleType("__attnproof__")
            module.__file__ = str(path.absolute())
            with self.home.entered(), user_code(), redirect_stdout(sys.stderr):
                code = compile_guarded(source, str(path))
                # Dataclasses look their module up. Once it is gone, functions travel whole.
                sys.modules[module.__name__] = module
                try:
                    exec(code, vars(module))
                finally:
                    sys.modules.pop(module.__name__, None)
        self.names: dict[str, Any] = vars(module)

    def named(self, name: str, kind: type | UnionType = FunctionType) -> Any:
        """If there is no such value, those of `kind` are offered."""
        if name not in self.names:
            others = [key for key, value in self.names.items() if isinstance(value, kind)]
            offer = f"; it has {others}" if others else ""
            raise InputError(f"the file defines no {name!r}{offer}", self.path)
        return self.names[name]


@contextmanager
def named_in_file(reference: str, kind: type | UnionType = FunctionType) -> Iterator[Any]:
    """The value that `file.py::name` stands for. A claim made inside belongs to that file."""
    path, _, name = reference.rpartition("::")
    file = UserFile(Path(path))
    with file.home.entered():
        yield file.named(name, kind)
