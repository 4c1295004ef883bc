"""Fits that live in a file: when a stored one may be reused, and how a killed one resumes."""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from irtformula.errors import Remedy, StorageError, listing
from irtformula.files import write_file
from irtformula.fitting.settings import Settings
from irtformula.lowering.lower import Lowered
from irtformula.lowering.provenance import CODING, PERSONS, mark_table
from irtformula.posterior import storage
from irtformula.posterior.columns import encode_column
from irtformula.result import Fit
from irtformula.syntax import nodes


def stored_fit(path: Path, lowered: Lowered, settings: Settings) -> Fit | None:
    """The fit in the file, or None if there is no file. Any other fit there is an error."""
    if not path.exists():
        return None
    remedy = Remedy("refit", True, "to replace it, or choose another file")
    try:
        fit = Fit(*storage.load(path))
    except StorageError as error:
        raise StorageError(error.cause, remedy) from error
    found = list(_differences(fit, lowered, settings))
    if found:
        raise StorageError(f"{path} holds a different fit: {'; '.join(found)}.", remedy)
    # The draws depend on neither record, so those of the present data replace the stored ones.
    fit.lowered.memory.update({x: y for x, y in lowered.memory.items() if x in (CODING, PERSONS)})
    mark_table(fit.lowered.data, fit.lowered.memory)
    return fit


def fit_to_file(
    path: Path, settings: Settings, sample: Callable[[Settings, Path], Fit], refit: bool
) -> Fit:
    """Sample and save. Until then a folder beside the file keeps the seed and finished chains."""
    if path.is_dir():
        raise StorageError(f"{path} is a folder. Name a file, such as {path / 'fit.nc'}.")
    folder = path.with_name(f"{path.name}.chains")
    fit = sample(_with_lasting_seed(settings, folder / "seed"), folder)
    try:
        if not refit:
            # Another process may have saved a fit here in the meantime.
            stored_fit(path, fit.lowered, settings)
        fit.save(path)
    except StorageError as error:
        raise type(error)(
            f"{error} The chains are kept in {folder}, and will not be sampled again."
        ) from None
    shutil.rmtree(folder, ignore_errors=True)
    return fit


def _with_lasting_seed(settings: Settings, path: Path) -> Settings:
    kept = path.read_bytes() if os.path.isfile(path) else b""
    if settings.seed is None and kept.isdigit():
        settings = replace(settings, seed=int(kept))
    settings = settings.seeded()
    # Writing at once also shows an unwritable place before hours of sampling.
    write_file(path, str(settings.seed).encode())
    return settings


def _differences(fit: Fit, lowered: Lowered, settings: Settings) -> Iterator[str]:
    old, new = _model_facts(fit.lowered), _model_facts(lowered)
    yield from (f"the {name} differs" for name in new if old[name] != new[name])
    data = list(_data_differences(fit.lowered, lowered))
    yield from data
    before, after = (storage.priors_by_name(each) for each in (fit.ir, lowered.model))
    changed = [name for name in after if name in before and before[name][:4] != after[name][:4]]
    if changed:
        yield f"the priors differ for {listing(changed, 3)}"
    if not data and old == new and fit.parameter_names != lowered.model.parameter_names():
        yield "the levels differ"
    if settings.engine not in ("auto", fit.engine):
        yield f"engine was {fit.engine} and is now {settings.engine}"
    for name, value in settings.as_json().items():
        stored = fit.record.settings.get(name)
        if stored != value and not (name == "seed" and value is None):
            yield (
                f"{name} was {stored} and is now {value}" if name != "inits" else "the inits differ"
            )


def _model_facts(lowered: Lowered) -> dict[str, Any]:
    spec, model = lowered.spec, lowered.model
    formulas = {
        each.name: (
            nodes.unparse(each.formula.left),
            nodes.unparse(each.formula.right),
            each.terms is None,
            each.formula.cmc,
            each.formula.center,
        )
        for each in (spec.main, *spec.definitions.values())
    }
    return {
        "formula": (formulas, spec.fixed),
        "family or link": spec.choice,
        "list of categories": (model.categories, lowered.memory["response"].get("thresholds")),
        "person or item column": (model.person, model.item),
        "weight column": lowered.source.person_weights,
    }


def _data_differences(old: Lowered, new: Lowered) -> Iterator[str]:
    if len(old.data) != len(new.data):
        yield f"the data had {len(old.data):,} rows and now have {len(new.data):,}"
        return
    for name in new.data.columns.intersection(old.data.columns):
        (before, was), (after, now) = (encode_column(each.data[name]) for each in (old, new))
        if was.get("values") != now.get("values"):
            yield f"the labels of '{name}' differ in the data"
        elif not np.array_equal(before, after, equal_nan=True):
            yield f"the data differ in '{name}'"
