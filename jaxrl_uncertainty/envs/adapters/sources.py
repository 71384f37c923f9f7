"""Environments from outside the package: Gymnasium names, .npz files and maps."""

import inspect
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ...core import InputError
from ...core.errors import check_name, check_parameters, keyword_defaults
from ..arrays import MAX_TABLE_ENTRIES, sparse_mdp, tabular_mdp
from ..grids import grid_world
from ..tabular import TabularMDP
from .gymnasium import from_gymnasium

MAX_ARRAY_BYTES = 8 * MAX_TABLE_ENTRIES  # once unpacked
MAX_MAP_BYTES = 1_000_000


def load_gymnasium(name: str, /, **parameters: Any) -> TabularMDP:
    """`from_gymnasium` takes the parameters that it knows, and `gymnasium.make` the rest."""
    try:
        import gymnasium
    except ModuleNotFoundError:
        raise InputError("gym: names need Gymnasium; pip install gymnasium") from None
    ours = {key: parameters.pop(key) for key in keyword_defaults(from_gymnasium) if key in parameters}
    try:
        env = gymnasium.make(name, **parameters)
    except (gymnasium.error.Error, AssertionError, ImportError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"Gymnasium cannot make {name}: {' '.join(str(error).split())}") from None
    return from_gymnasium(env, **ours)


def load_file(path: Path, /, **parameters: Any) -> TabularMDP:
    """A .npz file of `tabular_mdp`'s or `sparse_mdp`'s arguments, or else a map for `grid_world`."""
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    load = _load_arrays if path.suffix.lower() == ".npz" else _load_map
    try:
        return load(path, {"name": path.name} | parameters)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _load_arrays(path: Path, parameters: dict[str, Any]) -> TabularMDP:
    try:
        with zipfile.ZipFile(path) as archive, np.load(path, allow_pickle=False) as file:
            too_big = any(member.file_size > MAX_ARRAY_BYTES for member in archive.infolist())
            arrays = {} if too_big else {key: np.asarray(file[key]) for key in file}
    except (zipfile.BadZipFile, zlib.error, EOFError, MemoryError, ValueError) as error:
        raise InputError(f"not plain arrays as numpy.savez writes them ({error})") from None
    if too_big:
        raise InputError(f"an array is over the limit of {MAX_ARRAY_BYTES / 1e6:.0f} MB; list the outcomes")
    arguments: dict[str, Any] = {key: x if x.ndim else x.item() for key, x in arrays.items()} | parameters
    build = sparse_mdp if "next_state" in arguments else tabular_mdp
    known = inspect.signature(build).parameters
    if missing := [key for key in known if key not in arguments and key not in keyword_defaults(build)]:
        raise InputError(f"no array is named {' or '.join(missing)}; it holds: {', '.join(arrays)}")
    for key in arguments:
        check_name("array or parameter", key, known)
    return build(**arguments)


def _load_map(path: Path, parameters: dict[str, Any]) -> TabularMDP:
    check_parameters("map", grid_world, parameters)
    if path.stat().st_size > MAX_MAP_BYTES:
        raise InputError(f"a map may have at most {MAX_MAP_BYTES:,} bytes")
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("neither a map in UTF-8 text nor a .npz file") from None
    return grid_world(text, **parameters)
