"""Classification of the column names in published tables of item parameters."""

import re
from dataclasses import dataclass

import pandas as pd

_SYNONYMS = {
    "a": ("alpha", "slope", "discrimination", "disc", "dscrmn", "aj"),
    "b": ("beta", "difficulty", "dffclt", "location", "threshold", "extrmt", "catgr", "bj"),
    "g": ("guess", "guessing", "gussng", "pseudoguessing", "lowerasymptote", "cj"),
    "u": ("upperasymptote",),
    "tau": ("taucat",),
    "d": ("dj",),
}
_STEM_OF_SYNONYM = {name: stem for stem, names in _SYNONYMS.items() for name in names}
_PARAMETER_WORD = re.compile(
    r"[a-gstu]|ak|axsi|xsi|alpha|beta|gamma|delta|zeta|eta|kappa|lambda|sigma|tau|nu|"
    r"(slope|discr|dscr|diff|dffc|easiness|guess|pseudo|slip|careless|asym|thres|intercept|"
    r"loading|logit|logalpha|param|scaling)[a-z]*|disc|loga|loc|location|measure|step|steps"
)
_UNCERTAINTY_WORD = re.compile(r"se|sd|stderr|err|error|ci|se[abcdgu]|[abcdgu]se")
_STATISTIC_WORD = re.compile(
    r"[mnpr]|mean|count|prop|proportion|percent|pct|pvalue|pval|infit|outfit|mnsq|zstd|rmsd|rmsea|"
    r"chisq|df|pbis|rpb|rit|rir|biserial|correlation|exposure|time|seconds|minutes|information"
)


@dataclass(frozen=True)
class ParameterName:
    """A column name as a canonical stem and a step number: `tau.Cat2` is ("tau", 2)."""

    stem: str
    number: int | None


def parse_parameter_name(name: object) -> ParameterName:
    """Ignore case and punctuation, and map the synonyms of mirt, TAM and ltm to one stem."""
    text = re.sub(r"[\W_]+", "", str(name).casefold())
    stem = text.rstrip("0123456789")
    number = text.removeprefix(stem)
    return ParameterName(_STEM_OF_SYNONYM.get(stem, stem), int(number) if number else None)


def is_uncertainty_name(name: object) -> bool:
    """Whether the column is a standard error or an interval bound, such as `se_a` or `b_lower`."""
    words = _split_words(name)
    is_bound = len(words) > 1 and words[-1] in ("lower", "upper") and words[0] != "asymptote"
    return is_bound or any(map(_UNCERTAINTY_WORD.fullmatch, words))


def is_parameter_name(name: object) -> bool:
    """Whether the name contains a word that denotes an item parameter."""
    words = [*_split_words(name), parse_parameter_name(name).stem]
    return not is_uncertainty_name(name) and any(map(_PARAMETER_WORD.fullmatch, words))


def is_parameter_like(name: object, column: pd.Series) -> bool:
    """Whether a column may hold item parameters, judging by its name and its values.

    Text, uncertainties, common item statistics and whole numbers with other names do not.
    """
    values = pd.to_numeric(column.astype(object), errors="coerce").dropna().astype(float)
    if values.empty or is_uncertainty_name(name):
        return False
    if is_parameter_name(name):
        return True
    is_statistic = any(map(_STATISTIC_WORD.fullmatch, _split_words(name)))
    return not is_statistic and pd.api.types.is_float_dtype(column) and bool((values % 1).any())


def _split_words(name: object) -> list[str]:
    return re.findall(r"[^\W\d_]+", str(name).casefold())
