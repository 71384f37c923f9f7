"""An agent as JSON and named arrays, from which it can be rebuilt without running any stored code."""

import dataclasses
import sys
from collections.abc import Mapping
from typing import Any

import equinox as eqx
import numpy as np

from ..core import InputError

PACKAGE = __name__.partition(".")[0]


def draft(part: Any, arrays: dict[str, np.ndarray], path: str = "agent") -> Any:
    """Describe `part`, adding its numbers to `arrays`. Code from elsewhere is only marked as missing."""
    if eqx.is_array(part):
        arrays[path] = np.asarray(part)
        return {"array": path}
    if part is None or isinstance(part, int | float | str):
        return part
    if type(part) in (tuple, list):
        return [draft(item, arrays, f"{path}.{index}") for index, item in enumerate(part)]
    kind = type(part)
    if not _is_part(kind):
        return {"own": path.rpartition(".")[2]}
    fields = {name: draft(getattr(part, name), arrays, f"{path}.{name}") for name in _field_names(kind)}
    return {"module": kind.__module__, "class": kind.__name__, "fields": fields}


def build(blueprint: Any, arrays: Mapping[str, np.ndarray], own: Mapping[str, Any]) -> Any:
    """Reverse `draft`, with `own` for the missing code. Only the library's loaded classes can be named."""
    match blueprint:
        case {"array": name}:
            return arrays[name]
        case {"own": name}:
            if name not in own:
                raise InputError(f"this agent's {name} is your own code, which is not saved; pass {name}=")
            return own[name]
        case {"module": _, "class": name, "fields": fields}:
            kind = _find(name)
            if not _is_part(kind) or set(fields) | set(_defaults(kind)) != set(_field_names(kind)):
                raise InputError(f"the agent was saved with a {name} that this version cannot rebuild")
            saved = {field: build(value, arrays, own) for field, value in fields.items()}
            return _assemble(kind, _defaults(kind) | saved)
        case list():
            return tuple(build(item, arrays, own) for item in blueprint)
    return blueprint


def _find(name: str) -> Any:
    modules = [module for path, module in list(sys.modules.items()) if path.startswith(f"{PACKAGE}.")]
    return next(filter(_is_part, (vars(module).get(name) for module in modules)), None)


def _is_part(kind: Any) -> bool:
    is_record = isinstance(kind, type) and (issubclass(kind, eqx.Module) or hasattr(kind, "_fields"))
    return is_record and kind.__module__.partition(".")[0] == PACKAGE


def _field_names(kind: Any) -> list[str]:
    return list(kind._fields) if issubclass(kind, tuple) else [f.name for f in dataclasses.fields(kind)]


def _defaults(kind: Any) -> dict[str, Any]:
    """What an older file takes for a field added since, so such a default must keep the older behaviour."""
    if issubclass(kind, tuple):
        return dict(kind._field_defaults)
    return {f.name: f.default for f in dataclasses.fields(kind) if f.default is not dataclasses.MISSING}


def _assemble(kind: Any, fields: Mapping[str, Any]) -> Any:
    if issubclass(kind, tuple):
        return kind(**fields)
    part = object.__new__(kind)  # as unflattening does, since a constructor's arguments need not be fields
    for name, value in fields.items():
        object.__setattr__(part, name, value)
    return part
