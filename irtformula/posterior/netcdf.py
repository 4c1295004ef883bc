"""Groups of arrays as a netCDF file.

This goes without xarray, whose writer fails on a buffer while a Dask client is open.
"""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Group:
    arrays: Mapping[str, Any]
    dimensions: tuple[str, ...] = ()
    """The leading dimensions, which all arrays share. Each array names its others itself."""


def encode(groups: Mapping[str, Group], attributes: Mapping[str, Any]) -> bytes:
    import h5netcdf

    # HDF5 does not recover from a full disk, so it writes to memory.
    buffer = io.BytesIO()
    with h5netcdf.File(buffer, "w") as file:
        file.attrs.update(attributes)
        for title, group in groups.items():
            place = file.create_group(title)
            for name, values in group.arrays.items():
                _add(place, name, np.asarray(values), group.dimensions)
    return buffer.getvalue()


def read(
    path: Path, check: Callable[[Mapping[str, Any]], None]
) -> dict[str, dict[str, np.ndarray]]:
    """The arrays by group and name. `check` sees the file's attributes first."""
    import h5netcdf

    # HDF5's own file driver takes locks that network disks may refuse.
    with path.open("rb") as stream, h5netcdf.File(stream, "r", phony_dims="sort") as file:
        check(file.attrs)
        return {
            title: {name: _values(variable) for name, variable in group.variables.items()}
            for title, group in file.groups.items()
        }


def _add(place: Any, name: str, values: np.ndarray, shared: tuple[str, ...]) -> None:
    dimensions = (*shared, *(f"{name}_axis_{k}" for k in range(len(shared), values.ndim)))
    for dimension, size in zip(dimensions, values.shape, strict=True):
        if dimension not in place.dimensions:
            place.dimensions[dimension] = size
    is_boolean = values.dtype == bool
    variable = place.create_variable(
        name,
        dimensions,
        data=values.astype(np.int8) if is_boolean else values,
        fletcher32=values.ndim > 0 and values.size > 0,
    )
    if is_boolean:
        variable.attrs["dtype"] = "bool"  # netCDF has no such type; this is xarray's convention


def _values(variable: Any) -> np.ndarray:
    values = np.asarray(variable[...])
    return values.astype(bool) if variable.attrs.get("dtype") == "bool" else values
