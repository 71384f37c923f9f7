"""An agent as JSON and named arrays, from which it can be rebuilt without running any stored code."""

import dataclasses
import functools
import importlib
import pkgutil
from collections.abc import Mapping
from typing import Any

import equinox as eqx
import numpy as np

from ..core import InputError, Spaces
from ..core.spaces import MaskedSpaces
from .descriptions import describe, tag_of
from .migrations import FORMAT_1_CLASSES, RENAMED_FIELDS

PACKAGE = __name__.partition(".")[0]
FOLDERS = ("agents", "backups", "beliefs", "core", "exploration", "numerics")  # where agents' parts are


def draft(agent: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Describe `agent`, adding its numbers to `arrays`. Code from elsewhere is only marked as missing."""

    def set_aside(part: Any, path: str) -> Any:
        if eqx.is_array(part):
            arrays[path] = np.asarray(part)
            return {"array": path}
        if isinstance(part, float):  # as it is, even if infinite
            return part
        is_plain = part is None or isinstance(part, int | str) or type(part) in (tuple, list)
        return None if is_plain or type(part) in library_classes() else {"own": path.rpartition(".")[2]}

    return describe(agent, set_aside, "agent")


def build(blueprint: Any, arrays: Mapping[str, np.ndarray], own: Mapping[str, Any]) -> Any:
    """Reverse `draft`, with `own` for the missing code. Only the library's classes can be named."""
    match blueprint:
        case {"module": module, "class": name, "fields": fields}:  # format 1
            if name not in FORMAT_1_CLASSES.get(module.removeprefix(f"{PACKAGE}."), "").split():
                raise InputError(f"the agent was saved with a {name} that this version cannot rebuild")
            return build({"class": name, **fields}, arrays, own)
        case {"class": tag}:
            names = {RENAMED_FIELDS.get((tag, name), name): name for name in blueprint if name != "class"}
            return _assemble(tag, {now: build(blueprint[name], arrays, own) for now, name in names.items()})
        case {"array": name}:
            return arrays[name]
        case {"own": name}:
            if name not in own:
                raise InputError(f"this agent's {name} is your own code, which is not saved; pass {name}=")
            return own[name]
        case list():
            return tuple(build(item, arrays, own) for item in blueprint)
    return blueprint


def _assemble(tag: str, saved: dict[str, Any]) -> Any:
    """A field added since the file was saved takes its default, which must keep the older behaviour."""
    if tag == tag_of(MaskedSpaces):
        return Spaces.with_available(saved["available"])
    for kind, defaults in library_classes().items():
        fields = defaults | saved
        fits = fields.keys() == defaults.keys() and all(x is not dataclasses.MISSING for x in fields.values())
        if fits and tag_of(kind) == tag:
            if issubclass(kind, tuple):
                return kind(**fields)
            part = object.__new__(kind)  # as unflattening does: a constructor's arguments need not be fields
            vars(part).update(fields)
            return part
    raise InputError(f"the agent was saved with a {tag} that this version cannot rebuild")


@functools.cache
def library_classes() -> dict[Any, dict[str, Any]]:
    """Every module and NamedTuple that an agent can hold, with its fields' defaults."""
    classes: dict[Any, dict[str, Any]] = {}
    for package in (importlib.import_module(f"{PACKAGE}.{folder}") for folder in FOLDERS):
        for _, name, _ in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            for kind in vars(importlib.import_module(name)).values():
                if not isinstance(kind, type) or kind.__module__ != name:
                    continue
                if issubclass(kind, eqx.Module):
                    classes[kind] = {field.name: field.default for field in dataclasses.fields(kind)}
                elif fields := getattr(kind, "_fields", None):
                    classes[kind] = dict.fromkeys(fields, dataclasses.MISSING) | getattr(
                        kind, "_field_defaults", {}
                    )
    return classes
