"""Work as bytes for another interpreter. The user's own code travels whole, as it is in memory."""

import sys
from collections.abc import Callable
from io import BytesIO
from types import CodeType
from typing import Any

import cloudpickle

from attnproof.verify.runtime.limits import CannotSendError
from attnproof.verify.runtime.neighbourhood import is_users


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle drops the file of a function, which errors and assumptions are quoted from."""

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, CodeType):
            return super().reducer_override(value)
        return _code_in, (value.co_filename, *self.dispatch_table[CodeType](value))


def _code_in(file: str, make: Callable[..., CodeType], arguments: tuple[Any, ...]) -> CodeType:
    return make(*arguments).replace(co_filename=file)


def packed(value: Any) -> bytes:
    modules = {name: x for name, x in list(sys.modules.items()) if x and is_users(x)}
    registered = cloudpickle.list_registry_pickle_by_value()
    added = [
        module
        for name, module in modules.items()
        if vars(module).get("__name__") == name and name not in registered
    ]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Pickler(buffer := BytesIO()).dump(value)
    except Exception as error:
        raise CannotSendError(error) from None
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)
    return buffer.getvalue()
