"""A fit as one netCDF file.

The file holds the formula text, the priors in force, the data, what the model learned from them,
and the draws under brms's names. It never holds the intermediate representation.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from irtformula.errors import Error, StorageError, listing
from irtformula.files import write_file
from irtformula.ir.distributions import Density
from irtformula.ir.model import Draws, ModelIR
from irtformula.lowering.lower import Lowered, Source, restore
from irtformula.lowering.table import Finding
from irtformula.posterior.columns import decode_column, encode_column
from irtformula.posterior.netcdf import Group, encode, read
from irtformula.posterior.priors import named_priors
from irtformula.posterior.record import Record

FORMAT_VERSION = 1


def save(path: Path, lowered: Lowered, draws: Draws, chains: int, record: Record) -> None:
    model = lowered.model
    columns = {name: encode_column(lowered.data[name]) for name in lowered.data}
    declared = None if lowered.source.categories is None else list(model.categories)
    description = {
        "source": vars(lowered.source) | {"categories": declared},
        "memory": lowered.memory,
        "priors": priors_by_name(model),
        "findings": [asdict(finding) for finding in lowered.findings],
        "columns": {name: kind for name, (_, kind) in columns.items()},
        "names": {vector: model.names(vector) for vector in draws},
        "record": {
            x: getattr(record, x)
            for x in ("method", "settings", "stan_code", "notes", "problems", "facts")
        },
    }
    if record.deviations is not None:
        description["estimated"] = list(record.deviations)
    if record.limits is not None:
        description["in_limit"] = list(record.limits)
    text = np.frombuffer(json.dumps(description).encode(), dtype=np.uint8)
    groups = {
        "model": Group({"description": text}, ("byte",)),
        "posterior": Group(
            {name: x.reshape(chains, len(x) // chains, -1) for name, x in draws.items()},
            ("chain", "draw"),
        ),
        "sample_stats": Group(record.stats, ("chain", "draw")),
        "data": Group({f"column_{k}": x for k, (x, _) in enumerate(columns.values())}, ("row",)),
        "stan_data": Group(record.stan_data),
    }
    if record.deviations is not None:
        groups["estimates"] = Group({"deviations": record.deviations.to_numpy()})
    if record.limits is not None:
        groups["limits"] = Group({"limits": record.limits.to_numpy()})
    write_file(path, encode(groups, {"format": "irtformula", "format_version": FORMAT_VERSION}))


def load(path: Path) -> tuple[Lowered, Draws, int, Record]:
    if not os.path.isfile(path):
        inner = path / "fit.nc"
        hint = f"Did you mean {inner}?" if os.path.isfile(inner) else "Check the path."
        raise StorageError(f"There is no file {path}. {hint}")
    try:
        return _rebuild(read(path, lambda attributes: _check_format(path, attributes)))
    except Error, MemoryError:
        raise
    except PermissionError as error:
        raise StorageError(f"Cannot read {path}: {error.strerror}.") from error
    except Exception as error:
        raise StorageError(
            f"{path} is damaged, cut short or not a saved fit ({error}). Restore it from a copy, "
            "or fit again."
        ) from error


def _check_format(path: Path, attributes: Mapping[str, Any]) -> None:
    if attributes.get("format") != "irtformula":
        raise StorageError(f"{path} is not a fit saved by irtformula. Check the path.")
    if attributes["format_version"] > FORMAT_VERSION:
        raise StorageError(
            f"{path} has format {attributes['format_version']}, and this irtformula reads up to "
            f"{FORMAT_VERSION}. Upgrade irtformula."
        )


def _rebuild(groups: dict[str, dict[str, np.ndarray]]) -> tuple[Lowered, Draws, int, Record]:
    stored = json.loads(groups["model"]["description"].tobytes())
    data = pd.DataFrame(
        {
            name: decode_column(groups["data"][f"column_{k}"], kind)
            for k, (name, kind) in enumerate(stored["columns"].items())
        }
    )
    priors = {
        name: Density(kind, tuple(values), *rest)
        for name, (kind, values, *rest) in stored["priors"].items()
    }
    lowered = restore(Source(**stored["source"]), data, stored["memory"], priors)
    lowered = replace(lowered, findings=tuple(Finding(**finding) for finding in stored["findings"]))
    arrays = [groups["posterior"][vector] for vector in stored["names"]]
    draws = _by_vector(lowered.model, list(stored["names"].values()), arrays)
    fields = stored["record"]
    record = Record(
        **fields | {"notes": tuple(fields["notes"]), "problems": tuple(fields["problems"])},
        stan_data={name: x if x.ndim else x.item() for name, x in groups["stan_data"].items()},
        stats=groups["sample_stats"],
    )
    if "estimates" in groups:
        deviations = pd.DataFrame(groups["estimates"]["deviations"], columns=stored["estimated"])
        record = replace(record, deviations=deviations)
    if "limits" in groups:
        limits = pd.DataFrame(groups["limits"]["limits"], columns=stored["in_limit"])
        record = replace(record, limits=limits)
    return lowered, draws, len(arrays[0]), record


def _by_vector(model: ModelIR, names: list[list[str]], arrays: list[np.ndarray]) -> Draws:
    """Match by brms's names, so that a file does not depend on how a release groups them."""
    count = arrays[0].shape[0] * arrays[0].shape[1]
    flat = [array.reshape(count, -1) for array in arrays]
    whole = dict(zip(map(tuple, names), flat, strict=True))
    places = {
        name: (values, k) for labels, values in whole.items() for k, name in enumerate(labels)
    }
    draws = {}
    for vector in model.vectors:
        wanted = tuple(model.names(vector))
        missing = [name for name in wanted if name not in places]
        if missing:
            raise StorageError(f"The stored fit has no draws for {listing(missing)}.")
        values = whole.get(wanted)
        if values is None:
            values = np.array([array[:, k] for array, k in map(places.__getitem__, wanted)]).T
        draws[vector] = values.reshape(count, *model.shape(vector))
    return draws


def priors_by_name(model: ModelIR) -> dict[str, list[Any]]:
    return {
        name: [x.name, list(x.arguments), x.lower, x.upper, x.source]
        for name, x in named_priors(model).items()
    }
