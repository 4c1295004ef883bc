"""Reads published tables of item parameters as slopes, intercepts and asymptotes."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from irtformula.data import levels
from irtformula.data.parameter_columns import is_parameter_like, parse_parameter_name
from irtformula.data.tables import as_frame
from irtformula.errors import DataError, Remedy, listing
from irtformula.measure.tables import require_choice

_FORMS = ("difficulty", "intercept")
_FIT_HINT = "To keep the items of a fit in which some have no estimate, use item_bank(fit)."
_MODEL_COLUMNS = ("model", "itemtype", "type", "irtmodel", "family")
_FAMILY_OF_MODEL = {
    **dict.fromkeys(("graded", "grm", "gr", "grsm"), "cumulative"),
    **dict.fromkeys(("gpcm", "gpc", "pcm", "rsm", "gpcmirt"), "acat"),
    **dict.fromkeys(("nominal", "nrm"), "categorical"),
}


@dataclass(frozen=True)
class ItemParameters:
    """The link's argument is `slopes * theta + intercepts`.

    Both have shape (items, steps), except that ordered steps share one column of slopes. For
    unordered categories a step is a category other than the first, relative to the first.
    """

    labels: pd.Index
    slopes: np.ndarray
    intercepts: np.ndarray
    """NaN beyond an item's last step."""
    asymptotes: dict[str, np.ndarray] = field(default_factory=dict)
    """`c` and `d`, where any item has one."""
    categories: list[str] | None = None
    """The codes of unordered categories, where the column names give them."""


def read_item_parameters(
    table: Any, family: str, form: str | None, scaling: float
) -> ItemParameters:
    """Read every parameter column of `table`, or raise `DataError` for one that has no meaning."""
    columns = _Columns(_index_by_item(as_frame(table, "item table")))
    _validate_model_column(columns, family)
    factors = _read_scaling(columns, scaling)[:, None]
    if form is not None:
        require_choice(form, "form", _FORMS)
    categories, asymptotes = None, {}
    if family == "categorical":
        slopes, intercepts, categories = _read_nominal(columns, form)
    else:
        form = _choose_form(columns, form)
        has_d_intercepts = form == "intercept" and not columns.has_stem("intercept")
        slopes, intercepts = _read_ordered(columns, family, form)
        asymptotes = _read_asymptotes(columns, family, has_d_intercepts)
    if unread := columns.find_unread_parameters():
        raise DataError(
            f"The columns {listing(unread)} look like item parameters, but have no meaning beside "
            f"{listing(columns.read_names, 12)} for the family {family}. Convert them to a layout "
            "that the manual lists, or remove them if they are not parameters."
        )
    labels = columns.table.index
    return ItemParameters(labels, factors * slopes, factors * intercepts, asymptotes, categories)


class _Columns:
    """The columns of an item table by canonical name, with a record of those that were read."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table, self.read_names = table, list[str]()
        self.parsed = {name: parse_parameter_name(name) for name in table}

    def find_names(self, stems: tuple[str, ...], number: int | None = None) -> list[str]:
        return [
            name
            for name, parsed in self.parsed.items()
            if parsed.stem in stems and parsed.number == number and name not in self.read_names
        ]

    def find_numbers(self, stem: str) -> list[int]:
        numbers = {x.number for x in self.parsed.values() if x.stem == stem}
        return sorted(number for number in numbers if number is not None)

    def has_stem(self, stem: str) -> bool:
        return bool(self.find_names((stem,)) or self.find_numbers(stem))

    def read_column(self, names: list[str], allow_missing: bool = True) -> np.ndarray | None:
        """Return the values of the one column in `names`, or None if `names` is empty."""
        if len(names) > 1:
            raise DataError(f"The columns {listing(names)} mean the same. Keep one of them.")
        if not names:
            return None
        self.read_names.append(names[0])
        column = self.table[names[0]]
        values = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
        is_invalid = ~np.isfinite(values) & (column.notna().to_numpy() | (not allow_missing))
        if parse_parameter_name(names[0]).stem in ("logitg", "logitu"):
            is_invalid &= np.isnan(values)
        if is_invalid.any():
            raise DataError(
                f"'{names[0]}' is not a finite number for the items "
                f"{listing(self.table.index[is_invalid])}. Correct it. {_FIT_HINT}"
            )
        return values

    def read_series(self, stem: str, first: int = 1) -> np.ndarray:
        """Return the numbered columns from `first` on, with shape (items, count)."""
        count = sum(number >= first for number in self.find_numbers(stem))
        series = np.empty((len(self.table), count))
        for index in range(count):
            values = self.read_column(self.find_names((stem,), first + index))
            if values is None:
                raise self.make_missing_error(f"{stem}{first + index}")
            series[:, index] = values
        return series

    def find_unread_parameters(self) -> list[str]:
        unread = (name for name in self.table if name not in self.read_names)
        return [name for name in unread if is_parameter_like(name, self.table[name])]

    def make_missing_error(self, name: str) -> DataError:
        return DataError(
            f"The item table has no column '{name}'. It has {listing(self.table, 12)}."
        )

    def validate_items(self, is_invalid: np.ndarray, message: str, *remedies: Remedy) -> None:
        if is_invalid.any():
            raise DataError(message.format(listing(self.table.index[is_invalid])), *remedies)


def _index_by_item(table: pd.DataFrame) -> pd.DataFrame:
    table = table.rename(columns=str)
    # R's write.csv() leaves the column of row names without a header.
    candidates = [x for key in ("item", "unnamed: 0") for x in table if x.strip().casefold() == key]
    if candidates:
        table = table.set_index("item" if "item" in table else candidates[0])
    elif isinstance(table.index, pd.RangeIndex) and table.index.name != "item":
        raise DataError("The item table has no column 'item'. Add one with the items' names.")
    if table.index.empty or table.index.hasnans:
        raise DataError("The item table needs at least one row, and a name for each item.")
    repeated = table.index[pd.Index(map(levels.label, table.index)).duplicated()]
    if len(repeated):
        raise DataError(f"The items {listing(repeated)} have several rows. Keep one for each.")
    return table


def _validate_model_column(columns: _Columns, family: str) -> None:
    """A column that names each item's model must not contradict `family`."""
    for name in columns.find_names(_MODEL_COLUMNS):
        stated = columns.table[name].astype(str).str.strip().str.casefold().map(_FAMILY_OF_MODEL)
        contradicts = (stated.notna() & (stated != family)).to_numpy()
        if contradicts.any():
            families = stated.dropna().unique()
            raise DataError(
                f"'{name}' gives the items {listing(columns.table.index[contradicts])} a model "
                f"outside the family {family}. All items of a bank have one family.",
                *([Remedy("family", families[0])] if len(families) == 1 else []),
            )


def _read_scaling(columns: _Columns, scaling: float) -> np.ndarray:
    """Return each item's scaling constant, from the argument or from a column `D`."""
    names = [name for name in columns.table if name.strip() == "D"]
    values = columns.read_column(names + columns.find_names(("scaling",)), allow_missing=False)
    if values is None:
        return np.full(len(columns.table), float(scaling))
    is_usual = (values == 1) | ((values > 1.5) & (values < 2))
    columns.validate_items(
        ~is_usual if names else values <= 0,
        "The scaling constant, usually 1 or 1.7, has another value for the items {}. If 'D' is an "
        "upper asymptote or an intercept, rename it to 'u' or 'intercept'.",
    )
    if scaling != 1 and (values != scaling).any():
        raise DataError(
            f"The column '{columns.read_names[-1]}' contradicts the scaling constant {scaling}. "
            "Give the constant in one way only."
        )
    return values


def _choose_form(columns: _Columns, form: str | None) -> str:
    if any(number > 1 for number in columns.find_numbers("a")):
        raise DataError(
            "The item table has slopes for several traits, but a bank from a table has one.",
            Remedy("family", "categorical", "if they are the slopes of unordered categories"),
        )
    if form is not None:
        return form
    has_b = columns.has_stem("b") or columns.has_stem("easiness")
    if not has_b and any(map(columns.has_stem, ("intercept", "ak", "logitg", "logitu"))):
        return "intercept"
    has_mirt_names = columns.find_names(("a",), 1) or columns.has_stem("u")
    if (columns.has_stem("d") and not has_b) or (columns.find_names(("d",)) and has_mirt_names):
        raise DataError(
            "This item table can be read in two ways: d is an intercept in mirt's "
            "F(a1 theta + d), and the upper asymptote beside F(a (theta - b)).",
            Remedy("form", "intercept", "for the first"),
            Remedy("form", "difficulty", "for the second, with columns a and b"),
        )
    return "difficulty"


def _read_slope(columns: _Columns) -> np.ndarray:
    names = columns.find_names(("a",)) + columns.find_names(("a",), 1)
    slopes = columns.read_column(names, allow_missing=False)
    if slopes is None:
        raise DataError("The item table has no slope 'a'. For Rasch items add a column a = 1.")
    return slopes[:, None]


def _read_ordered(columns: _Columns, family: str, form: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the slopes and the intercepts of binary or ordered items."""
    slopes = _read_slope(columns)
    if form == "difficulty":
        intercepts = -slopes * _read_difficulties(columns, family)
    elif columns.has_stem("intercept") or not columns.has_stem("d"):
        intercepts = _read_steps(columns, "intercept", family)
    else:
        intercepts = _read_steps(columns, "d", family)
        if family == "acat":
            # mirt's partial credit intercepts belong to the categories: each sums its steps'.
            first = columns.read_column(columns.find_names(("d",), 0))
            baseline = 0.0 if first is None else np.nan_to_num(first)[:, None]
            intercepts = np.diff(intercepts - baseline, axis=1, prepend=0)
    if family == "acat" and columns.has_stem("ak"):
        slopes = slopes * _read_score_spacing(columns, np.isfinite(intercepts))
    if family == "bernoulli" and np.isfinite(intercepts[:, 1:]).any():
        raise DataError(
            "The items have several steps.",
            Remedy("family", "cumulative", "for graded responses"),
            Remedy("family", "acat", "for partial credit"),
        )
    if family == "cumulative":
        columns.validate_items(
            (np.diff(intercepts, axis=1) >= 0).any(axis=1),
            "Graded thresholds must be in order, and are not for {}. Correct them.",
            Remedy("family", "acat", "if they are partial credit steps"),
        )
    return slopes, intercepts


def _read_difficulties(columns: _Columns, family: str) -> np.ndarray:
    """Read `b`, or `b1`, `b2`, ..., or a location `b` with the deviations of its steps."""
    if columns.has_stem("easiness") and not columns.has_stem("b"):
        return -_read_steps(columns, "easiness", family)
    # NAEP and TIMSS subtract their d from the location. TAM and ConQuest add their tau.
    stem, sign = ("d", -1) if columns.find_numbers("d") else ("tau", 1)
    if not columns.find_numbers(stem) or columns.find_numbers("b"):
        return _read_steps(columns, "b", family)
    location = columns.read_column(columns.find_names(("b",)), allow_missing=False)
    if location is None:
        raise columns.make_missing_error("b")
    first = columns.read_column(columns.find_names((stem,), 0))
    if first is not None:
        message = f"'{stem}0' belongs to the lowest category and must be 0, unlike that of {{}}."
        columns.validate_items(np.nan_to_num(first) != 0, message)
    deviations = columns.read_series(stem)
    if not deviations.size:
        return location[:, None]
    if (
        first is None
        and not np.nan_to_num(deviations[:, 0]).any()
        and np.nan_to_num(deviations).any()
    ):
        raise DataError(
            f"'{stem}1' is 0 for every item, so it may stand for the lowest category and not for "
            f"a step. If so, number the columns from '{stem}0'. If not, add a column {stem}0 = 0."
        )
    is_binary = np.isnan(deviations).all(axis=1)
    deviations[is_binary, 0] = 0
    _validate_steps(columns, deviations, stem)
    return location[:, None] + sign * deviations


def _read_steps(columns: _Columns, stem: str, family: str) -> np.ndarray:
    """Return `stem`, or `stem1`, `stem2`, ..., with shape (items, steps)."""
    single, steps = columns.read_column(columns.find_names((stem,))), columns.read_series(stem)
    if not steps.size:
        if single is None:
            raise columns.make_missing_error(stem if family == "bernoulli" else f"{stem}1")
        steps = single[:, None]
    elif single is not None:
        # A test of mixed formats keeps its binary items' parameter in a column of its own.
        columns.validate_items(
            np.isfinite(single) & np.isfinite(steps).any(axis=1),
            f"The items {{}} have both '{stem}' and '{stem}1'. Keep one form.",
        )
        steps[:, 0] = np.where(np.isnan(single), steps[:, 0], single)
    _validate_steps(columns, steps, stem)
    return steps


def _validate_steps(columns: _Columns, steps: np.ndarray, stem: str) -> None:
    is_given = np.isfinite(steps)
    columns.validate_items(
        ~is_given[:, 0] | (is_given[:, 1:] > is_given[:, :-1]).any(axis=1),
        f"The items {{}} lack a value of '{stem}'. Only an item's last steps may be empty. "
        + _FIT_HINT,
    )


def _read_score_spacing(columns: _Columns, has_step: np.ndarray) -> np.ndarray:
    """Return the common difference of mirt's category scores `ak0`, `ak1`, ... for each item."""
    spacings = np.diff(columns.read_series("ak", first=0), axis=1)
    if spacings.shape != has_step.shape:
        raise DataError(
            f"The items have {has_step.shape[1]} steps, so their category scores must be the "
            f"columns 'ak0' to 'ak{has_step.shape[1]}'."
        )
    # A binary item of a mixed test has no category scores.
    spacings[np.isnan(spacings).all(axis=1) & (has_step.sum(axis=1) == 1), 0] = 1
    columns.validate_items(
        (has_step & ~np.isclose(spacings, spacings[:, :1])).any(axis=1),
        "The category scores 'ak0', 'ak1', ... of the items {} are not evenly spaced, so these "
        "are not partial credit items.",
        Remedy("family", "categorical", "to read them as nominal items"),
    )
    return spacings[:, :1]


def _read_nominal(
    columns: _Columns, form: str | None
) -> tuple[np.ndarray, np.ndarray, list[str] | None]:
    """Read mirt's `a1`, `ak0`, `d0`, ..., Bock's `a1`, `c1`, ..., or the layout of `items()`."""
    if form == "difficulty":
        raise DataError("Unordered categories have no difficulties.", Remedy("form", "intercept"))
    categories = None
    if columns.has_stem("ak"):
        slopes = _read_slope(columns) * columns.read_series("ak", first=0)
        intercepts = columns.read_series("d", first=0)
    elif columns.find_numbers("c"):
        first = columns.find_numbers("c")[0]
        slopes, intercepts = columns.read_series("a", first), columns.read_series("c", first)
    else:
        codes = [x[1] for name in columns.table if (x := re.fullmatch(r"intercept_(.+)", name))]
        derived = {f"{code}_{suffix}" for code in codes for suffix in ("sd", "lower", "upper")}
        categories = [x for x in codes if x not in derived and f"a_{x}" in columns.table]
        slopes, intercepts = (
            np.array([columns.read_column([f"{stem}_{code}"]) for code in categories], float).T
            for stem in ("a", "intercept")
        )
    if slopes.shape != intercepts.shape or slopes.shape[-1] < 2:
        raise DataError(
            "Nominal items need a slope and an intercept for each category: the columns a1, ak0, "
            f"ak1, ..., d0, d1, ..., or a1, a2, ..., c1, c2, .... The table has "
            f"{listing(columns.table, 12)}."
        )
    columns.validate_items(
        np.isnan(slopes + intercepts).any(axis=1),
        "The items {} lack a category's parameters. All nominal items of a bank have the same "
        "categories.",
    )
    return slopes[:, 1:] - slopes[:, :1], intercepts[:, 1:] - intercepts[:, :1], categories


def _read_asymptotes(
    columns: _Columns, family: str, has_d_intercepts: bool
) -> dict[str, np.ndarray]:
    upper_stems = ("u", "upper", "logitu") if has_d_intercepts else ("d", "u", "upper", "logitu")
    ends, names = {}, []
    for key, stems, default in (("c", ("c", "g", "lower", "logitg"), 0.0), ("d", upper_stems, 1.0)):
        found = columns.find_names(stems)
        values = columns.read_column(found)
        if values is not None:
            values = expit(values) if columns.parsed[found[0]].stem.startswith("logit") else values
            if ((values := np.nan_to_num(values, nan=default)) != default).any():
                ends[key] = values
                names += found
    if ends and family != "bernoulli":
        raise DataError(
            f"Items of the family {family} have no asymptotes, but {listing(names)} gives some. A "
            "bank cannot mix them with items that have guessing. For a rating scale, give each "
            "item's own thresholds."
        )
    lower, upper = (ends.get(x, np.full(len(columns.table), y)) for x, y in (("c", 0), ("d", 1)))
    columns.validate_items(
        (lower < 0) | (lower >= upper) | (upper > 1),
        "Asymptotes must have 0 <= c < d <= 1, unlike those of {}. If d is an intercept, remove "
        "the difficulties and read the table in the intercept form.",
    )
    return ends
