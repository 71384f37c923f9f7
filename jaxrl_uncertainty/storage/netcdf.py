"""results.nc: a netCDF-4 file that says how it was made."""

import importlib
import io
import json
import platform
from pathlib import Path
from typing import Any

import xarray as xr

from .. import __version__
from ..core import InputError
from .checksums import checksum_matches, with_checksum
from .folders import RESULTS

FORMAT_VERSION = 1
PARTS = "results.partial"
LIBRARIES = ("jax", "jaxlib", "equinox", "numpy", "scipy", "xarray")


def attributes(configuration: dict[str, Any]) -> dict[str, Any]:
    versions = {"jaxrl-uncertainty": __version__, "python": platform.python_version()}
    versions |= {name: importlib.import_module(name).__version__ for name in LIBRARIES}
    return {
        "format_version": FORMAT_VERSION,
        "env": configuration["env"]["name"],
        "configuration": json.dumps(configuration),
        "versions": json.dumps(versions),
    }


def write_results(results: xr.Dataset, path: Path) -> None:
    content = io.BytesIO()  # since HDF5 crashes after a failed write to disk
    # HDF5's checksums protect any reader of the numbers. Ours also covers the labels and attributes.
    checked = {name: {"fletcher32": True} for name, x in results.variables.items() if x.dtype.kind in "biuf"}
    results.to_netcdf(content, engine="h5netcdf", encoding=checked)  # type: ignore[call-overload]
    with with_checksum(path) as file:
        file.write(content.getbuffer())


def read_results(path: Path) -> xr.Dataset:
    """From the file, or from the folder that holds it."""
    file = path / RESULTS if path.is_dir() else path
    if not file.exists():
        if (path / PARTS).exists():
            raise InputError(f"the sweep in {path} is unfinished; run it again to resume it")
        raise InputError(f"there is no {file}")
    if checksum_matches(file) is False:
        raise InputError(f"{file} fails its checksum; restore it, or delete it and run the sweep again")
    try:
        results = xr.load_dataset(file, engine="h5netcdf", phony_dims="sort")
        configuration = json.loads(results.attrs.get("configuration", "null"))
    except MemoryError:
        raise
    except Exception as error:  # HDF5's readers fail on a damaged file in many ways
        cause = str(error).partition("\n")[0]
        raise InputError(f"{file} is not a readable results file: {cause}") from None
    if "format_version" not in results.attrs or not isinstance(configuration, dict):
        raise InputError(f"{file} was not written by a sweep")
    if (version := results.attrs["format_version"]) != FORMAT_VERSION:
        raise InputError(f"{file} has format version {version}; upgrade jaxrl-uncertainty to read it")
    labels = {axis: results[axis].astype(object) for axis in ("env", "agent") if axis in results.dims}
    return results.drop_encoding().assign_coords(labels)
