"""Prior distributions, with Stan's names and argument order."""

import math
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Distribution:
    arguments: tuple[str, ...]
    lower: float = -math.inf
    upper: float = math.inf
    symmetric: bool = False


DISTRIBUTIONS = {
    "flat": Distribution((), symmetric=True),
    "constant": Distribution(("value",), symmetric=True),
    "normal": Distribution(("location", "scale"), symmetric=True),
    "std_normal": Distribution((), symmetric=True),
    "student_t": Distribution(("df", "location", "scale"), symmetric=True),
    "cauchy": Distribution(("location", "scale"), symmetric=True),
    "logistic": Distribution(("location", "scale"), symmetric=True),
    "double_exponential": Distribution(("location", "scale"), symmetric=True),
    "skew_normal": Distribution(("location", "scale", "skew")),
    "gumbel": Distribution(("location", "scale")),
    "uniform": Distribution(("from", "to"), symmetric=True),
    "lognormal": Distribution(("log_location", "scale"), lower=0),
    "exponential": Distribution(("rate",), lower=0),
    "gamma": Distribution(("shape", "rate"), lower=0),
    "inv_gamma": Distribution(("shape", "scale"), lower=0),
    "weibull": Distribution(("shape", "scale"), lower=0),
    "chi_square": Distribution(("df",), lower=0),
    "beta": Distribution(("alpha", "beta"), lower=0, upper=1),
    "lkj": Distribution(("shape",)),
    "dirichlet": Distribution(("alpha",)),
}
POSITIVE_ARGUMENTS = frozenset({"scale", "df", "rate", "shape", "alpha", "beta"})


@dataclass(frozen=True)
class Density:
    """The prior in force on one parameter."""

    name: str
    arguments: tuple[float, ...] = ()
    lower: float = -math.inf
    upper: float = math.inf
    source: str = "default"

    def __str__(self) -> str:
        values = ", ".join(f"{value:.15g}" for value in self.arguments)
        return "flat" if self.name == "flat" else f"{self.name}({values})"

    @cached_property
    def named(self) -> dict[str, float]:
        return dict(zip(DISTRIBUTIONS[self.name].arguments, self.arguments, strict=True))

    @property
    def is_constant(self) -> bool:
        return self.name == "constant"

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.lower) or math.isfinite(self.upper)

    @property
    def is_users(self) -> bool:
        return self.source == "user"

    @cached_property
    def centre(self) -> float:
        """A plausible value, strictly within the bounds."""
        value = self.named.get("value", self.named.get("location", 0.0))
        if self.is_constant or self.lower < value < self.upper:
            return value
        reach = min(1.0, (self.upper - self.lower) / 2)
        return self.lower + reach if value <= self.lower else self.upper - reach

    @property
    def width(self) -> float:
        """Roughly the standard deviation."""
        return self.named.get("scale", math.inf if self.name == "flat" else 1.0)

    @property
    def is_even(self) -> bool:
        """Whether a value and its negative are equally likely."""
        symmetric = DISTRIBUTIONS[self.name].symmetric
        return symmetric and self.centre == 0 and self.lower == -self.upper
