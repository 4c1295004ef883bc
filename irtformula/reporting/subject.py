"""A fit as the sections of its report see it."""

import math
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from irtformula.errors import ConvergenceWarning, DataWarning, Error, ResultError
from irtformula.measure.metric import is_bank, is_estimate
from irtformula.measure.person_table import persons
from irtformula.numeric.evaluate import count_draws, thin
from irtformula.reporting.blocks import Block, Paragraph, Part, Section, note
from irtformula.reporting.privacy import Privacy
from irtformula.reporting.tables import percent
from irtformula.result import Fit

_MOST_VALUES, _FEWEST_DRAWS = 5_000_000, 200
FOR_ALL = "A report with full=True (--full) has no such limit."
Parts = dict[str, Callable[["Subject"], Iterable[Block]]]
"""The titles within a section, and the generators of what stands under each."""


@dataclass(frozen=True, eq=False)
class Subject:
    fit: Fit
    name: str
    prob: float
    shows_persons: bool
    is_full: bool

    @cached_property
    def privacy(self) -> Privacy:
        return Privacy(self.fit.lowered, self.shows_persons)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self.fit.summary(self.prob)

    @cached_property
    def persons(self) -> pd.DataFrame:
        self.require_fitted()
        return persons(self.fit, prob=self.prob)

    @property
    def draws(self) -> int:
        return count_draws(self.fit.values)

    @property
    def is_prior(self) -> bool:
        return bool(self.fit.record.settings.get("prior_only"))

    @property
    def spread(self) -> str:
        """What the numbers in a table of estimates are."""
        if is_estimate(self.fit):
            return f"Estimate, (standard error) and [{percent(self.prob)} interval]"
        if self.draws == 1:
            return "Given values"
        source = "Prior" if self.is_prior else "Posterior"
        return f"{source} mean, (sd) and [{percent(self.prob)} interval]"

    def limit(self, most: float) -> float:
        """A bound that only saves time, and that a full report does without."""
        return math.inf if self.is_full else most

    def affordable(self, values: int) -> tuple[Fit, str]:
        """With as many draws as suit this many values for each, and a sentence if that is fewer."""
        most = int(min(self.draws, self.limit(max(_FEWEST_DRAWS, _MOST_VALUES // values))))
        sentence = f" From {most:,} of the {self.draws:,} draws."
        return with_draws(self.fit, most), sentence * (most < self.draws)

    def require_responses(self) -> None:
        if is_bank(self.fit):
            raise ResultError("An item bank holds no responses and no persons.")

    def require_fitted(self) -> None:
        self.require_responses()
        if self.is_prior:
            raise ResultError("The draws come from the priors alone, and ignore the responses.")

    def section(self, title: str, parts: Parts) -> Section:
        made = [Part(x, gather(make(self), self.privacy.message)) for x, make in parts.items()]
        return Section.of(title, made)


def gather(blocks: Iterable[Block], clean: Callable[[str], str]) -> list[Block]:
    """Run a generator. Our own refusals and warnings become lines of the page; bugs propagate."""
    made: list[Block] = []
    with warnings.catch_warnings(record=True) as caught:
        for category in (DataWarning, ConvergenceWarning):
            warnings.simplefilter("always", category)
        try:
            for block in blocks:
                made.append(block)
        except Error as error:
            made.append(note(f"Not shown. {clean(str(error))}"))
    for each in caught:
        if not issubclass(each.category, DataWarning | ConvergenceWarning):
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
        elif (line := Paragraph(clean(str(each.message)), "warning")) not in made:
            made.append(line)
    return made


def with_draws(fit: Fit, most: int) -> Fit:
    """The fit with at most this many of its draws, evenly spaced."""
    if count_draws(fit.values) <= most:
        return fit
    return Fit(fit.lowered, thin(fit.values, most), 1, fit.record)
