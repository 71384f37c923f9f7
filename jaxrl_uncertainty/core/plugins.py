"""A user's own code, named as module:name."""

import importlib
import inspect
import re
import sys
from pathlib import Path
from typing import Any, get_args

from .errors import InputError, check_name, check_parameters


def is_reference(name: Any) -> bool:
    return isinstance(name, str) and re.fullmatch(r"[\w./\\-]+:[^\W\d]\w*", name) is not None


def load_reference(reference: str) -> Any:
    """The object that `module:name` names. The module may be installed, or in the current folder."""
    module_name, name = reference.split(":")
    if module_name.endswith(".py") or not all(part.isidentifier() for part in module_name.split(".")):
        stem = Path(module_name).stem
        raise InputError(f"name a module, not a file: run from the folder of {stem}.py, with {stem}:{name}")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that a stray file cannot shadow a library
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise  # from the user's own imports, where the traceback helps
        raise InputError(f"no module {module_name!r} is installed or in the current folder") from None
    if not hasattr(module, name):
        check_name(f"{module_name} member", name, [x for x in vars(module) if not x.startswith("_")])
    return getattr(module, name)


def load_part(reference: str, kind: Any, /, **parameters: Any) -> Any:
    """The instance of `kind`, a class or a union, that `reference` names or returns when called."""
    found = load_reference(reference)
    make = found if callable(found) and not isinstance(found, kind) else lambda: found
    check_call(reference, make, **parameters)
    part = make(**parameters)
    if not isinstance(part, kind):
        wanted = " or ".join(option.__name__ for option in get_args(kind) or [kind])
        raise InputError(f"{reference} must be or return an instance of {wanted}, not {type(part).__name__}")
    return part


def check_call(reference: str, function: Any, /, *arguments: Any, **parameters: Any) -> None:
    """Refuse a call that does not fit the function's signature."""
    if not callable(function):
        raise InputError(f"{reference} must be a function or a class, not {type(function).__name__}")
    check_parameters(reference, function, parameters)
    try:
        inspect.signature(function).bind(*arguments, **parameters)
    except TypeError as error:
        call = f"{reference}({'env' if arguments else ''})"
        raise InputError(f"cannot call {call}: {error}; give each setting a default") from None
