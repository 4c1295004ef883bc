"""Matches the user's priors to parameters by brms's rules."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from irtformula.errors import FormulaError, PriorError, listing, suggestion
from irtformula.ir.distributions import DISTRIBUTIONS, POSITIVE_ARGUMENTS, Density
from irtformula.ir.model import ModelIR, Parameter, Slot, Support
from irtformula.lowering.variables import brms_spelling
from irtformula.syntax import arguments, nodes
from irtformula.syntax.parser import parse
from irtformula.syntax.priors import Prior

Address = tuple[str, str, str, str, str]
"""class, nlpar, dpar, group, coef"""

_ALIASES = {"lkj_corr": "lkj", "lkj_corr_cholesky": "lkj"}
_ONLY_FOR = {Support.CORRELATION: "lkj", Support.SIMPLEX: "dirichlet"}


def read_density(text: str) -> Density:
    """A default prior, from its text."""
    name, values = _read(Prior(text))
    return Density(name, tuple(value[0] for value in values))


def assign_priors(
    model: ModelIR, priors: Sequence[Prior], defaults: Mapping[str, Sequence[Density]]
) -> dict[str, tuple[Density, ...]]:
    """The prior in force on every parameter: coef beats group, which beats class."""
    stated = _by_address(model, priors)
    parsed = {prior: _read(prior) for prior in stated.values()}
    reach: dict[Address, list[Slot]] = {address: [] for address in stated}
    for slot in _slots(model) if stated else ():
        for address in filter(stated.__contains__, _addresses(slot)):
            reach[address].append(slot)
    place = {(address, slot): k for address, slots in reach.items() for k, slot in enumerate(slots)}
    with_bounds = cache(_bounded)

    def density(parameter: Parameter, slot: Slot, default: Density) -> Density:
        matches = [address for address in _addresses(slot) if address in stated] if stated else []
        bounds = tuple(stated[x] for x in matches if (stated[x].lb, stated[x].ub) != (None, None))
        # As in brms, empty text is flat for a whole class, and elsewhere only sets bounds.
        target = next((x for x in matches if stated[x].text or not any(x[3:])), None)
        if target is None:
            bounded = with_bounds(default, parameter.support, bounds)
            for prior in bounds:
                _check(prior, bounded, parameter)
            return bounded
        prior = stated[target]
        name, values = parsed[prior]
        count = len(reach[target]) if parameter.support is not Support.CORRELATION else 1
        if any(len(value) not in (1, count) for value in values):
            several = f", or {count} values: one per parameter" if count > 1 else ""
            raise prior.refuse(f"Give each argument one value{several}.")
        chosen = tuple(value[place[target, slot] % len(value)] for value in values)
        bounded = with_bounds(Density(name, chosen, source="user"), parameter.support, bounds)
        _check(prior, bounded, parameter)
        return bounded

    assigned = {
        name: tuple(
            density(parameter, *pair) for pair in zip(parameter.slots, defaults[name], strict=True)
        )
        for name, parameter in model.parameters.items()
    }
    for name, parameter in model.parameters.items():
        if parameter.support is Support.ORDERED:
            _check_order(parameter, assigned[name])
    return assigned


def _slots(model: ModelIR) -> Iterator[Slot]:
    return (slot for parameter in model.parameters.values() for slot in parameter.slots)


def _addresses(slot: Slot) -> list[Address]:
    """From the most to the least specific."""
    places = [
        (slot.group, slot.detail or slot.coef),
        (slot.group, slot.coef),
        (slot.group, ""),
        ("", ""),
    ]
    return [(slot.class_, slot.nlpar, slot.dpar, *place) for place in dict.fromkeys(places)]


def _by_address(model: ModelIR, priors: Sequence[Prior]) -> dict[Address, Prior]:
    if not priors:
        return {}
    valid = dict.fromkeys(address for slot in _slots(model) for address in _addresses(slot))
    respelled: dict[Address, list[Address]] = {}
    for address in valid:
        # The coefficients of factor(item) answer to item7 too, which is how anchors() names them.
        coef = brms_spelling(address[4])
        for spelling in {coef, coef.removeprefix("as.").removeprefix("factor")} - {""}:
            respelled.setdefault((*address[:4], spelling), []).append(address)
    stated: dict[Address, Prior] = {}
    for prior in priors:
        class_ = "cor" if prior.class_ == "L" else prior.class_
        address = (
            class_,
            prior.nlpar,
            "" if prior.dpar == "mu" else prior.dpar,
            prior.group,
            prior.coef,
        )
        if address not in valid:
            alike = respelled.get((*address[:4], brms_spelling(address[4])), [])
            if len(alike) != 1:
                raise prior.refuse(_mismatch(address, list(valid)))
            address = alike[0]
        if address in stated:
            raise prior.refuse(f"This prior has the same target as {stated[address]}. Remove one.")
        if prior.coef and (prior.lb is not None or prior.ub is not None):
            raise prior.refuse("lb and ub bound a whole class, so they cannot go with coef.")
        stated[address] = prior
    return stated


def _mismatch(address: Address, valid: list[Address]) -> str:
    """Name the first part of an address that matches nothing."""
    start = "This prior matches no parameter."
    if address[0] == "Intercept" and ("b", *address[1:4], "Intercept") in valid:
        return f"{start} This intercept is a plain coefficient: write class = b, coef = Intercept."
    if (
        address[0] == "b"
        and address[4] == "Intercept"
        and ("Intercept", *address[1:4], "") in valid
    ):
        return f"{start} This intercept is centred: write class = Intercept, without coef."
    for given, other in ((1, 2), (2, 1)):
        if address[given] and any(each[other] == address[given] for each in valid):
            right, wrong = ("dpar", "nlpar") if given == 1 else ("nlpar", "dpar")
            return f"{start} Write {right} = {address[given]} in place of {wrong}."
    for position, part in enumerate(("class", "nlpar", "dpar", "group", "coef")):
        matching = [each for each in valid if each[position] == address[position]]
        if not matching:
            choices = [*filter(None, dict.fromkeys(each[position] for each in valid))]
            if not address[position]:
                return f"{start} It needs a {part}: one of {listing(choices)}."
            hint = suggestion(address[position], choices) or f"Leave {part} out."
            if part == "coef" and not address[3] and address[0] != "b":
                hint = "A coef needs its group too."
            return f"{start} There is no {part} '{address[position]}' here. {hint}"
        valid = matching
    return start


def _read(prior: Prior) -> tuple[str, list[tuple[float, ...]]]:
    """The distribution's name, and each argument as one value or several."""
    try:
        statements = parse(prior.text)
        node = statements[0] if statements else None
        if node is None or node == nodes.Name(node.span, "flat"):
            return "flat", []
        if len(statements) > 1 or not isinstance(node, nodes.Call):
            raise prior.refuse("Write a distribution such as normal(0, 1), constant(1) or flat.")
        name = _ALIASES.get(node.function, node.function)
        if name not in DISTRIBUTIONS:
            hint = suggestion(name, list(DISTRIBUTIONS))
            raise prior.refuse(f"The distribution '{name}' is not supported. {hint}")
        names = DISTRIBUTIONS[name].arguments
        if len(node.arguments) != len(names):
            raise prior.refuse(f"Write {name}({', '.join(names)}).")
        values = [arguments.numbers(argument) for argument in node.arguments]
    except FormulaError as error:
        raise PriorError(f"Cannot read {prior}: {error}") from None
    for argument, value in zip(names, values, strict=True):
        positive = argument in POSITIVE_ARGUMENTS
        if not value or not np.isfinite(value).all() or (positive and min(value) <= 0):
            raise prior.refuse(
                f"The {argument} of {name} must be finite{' and above 0' * positive}."
            )
    return name, values


def _bounded(density: Density, support: Support, priors: Sequence[Prior]) -> Density:
    """Bound a parameter where its prior ends, which changes nothing but helps the sampler."""
    entry = DISTRIBUTIONS[density.name]
    lower = next((prior.lb for prior in priors if prior.lb is not None), -math.inf)
    upper = next((prior.ub for prior in priors if prior.ub is not None), math.inf)
    lower = max(lower, entry.lower, density.named.get("from", lower))
    upper = min(upper, entry.upper, density.named.get("to", upper))
    return replace(
        density, lower=max(lower, 0.0) if support is Support.POSITIVE else lower, upper=upper
    )


def _check(prior: Prior, density: Density, parameter: Parameter) -> None:
    needed = _ONLY_FOR.get(parameter.support)
    if needed and (density.name != needed or density.is_bounded):
        raise prior.refuse(f"Class {prior.class_} takes only {needed}(), without bounds.")
    if not needed and density.name in _ONLY_FOR.values():
        raise prior.refuse("lkj() is for class cor, and dirichlet() for class simo.")
    if density.is_constant and not density.lower <= density.centre <= density.upper:
        raise prior.refuse(
            f"The constant must lie between {density.lower:g} and {density.upper:g}."
        )
    is_scale = parameter.support is Support.POSITIVE and prior.class_ != "sd"
    if is_scale and density.is_constant and density.centre == 0:
        raise prior.refuse("The constant must be above 0.")
    if not density.lower < density.upper:
        raise prior.refuse("The prior and its bounds leave no possible value. Widen the bounds.")
    if parameter.support is Support.ORDERED and density.is_bounded:
        raise prior.refuse("Ordered thresholds cannot be bounded. Use a prior such as normal().")


def _check_order(parameter: Parameter, densities: Sequence[Density]) -> None:
    last: dict[str, float] = {}
    for slot, density in zip(parameter.slots, densities, strict=True):
        if density.is_constant:
            if density.centre <= last.get(slot.group, -math.inf):
                raise PriorError(
                    f"The constant for b_{slot.name} is not above the one before it. The "
                    "thresholds of a cumulative model must increase."
                )
            last[slot.group] = density.centre
