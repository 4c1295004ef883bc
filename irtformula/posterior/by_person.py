"""Each person's log likelihood, with the abilities integrated out."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from irtformula.data.tables import warn
from irtformula.errors import ConvergenceWarning, ResultError
from irtformula.ir.expressions import Expr
from irtformula.ir.frame import Frame, first_rows
from irtformula.ir.model import Draws
from irtformula.lowering.lower import Bound
from irtformula.numeric.adaptive import TOLERANCE, Integral, suits_grid
from irtformula.numeric.axes import Axes, group_rows
from irtformula.numeric.evaluate import Evaluator, chunks, count_draws, take_draws, thin
from irtformula.numeric.grids import GridError, design_grid
from irtformula.numeric.latents import Latents, design_of, find_latents
from irtformula.numeric.patterns import Patterns
from irtformula.numeric.quadrature import Integrand
from irtformula.numeric.tiers import Tiers, find_tiers
from irtformula.numeric.trait import find_trait
from irtformula.numeric.two_tier import TwoTier
from irtformula.posterior import lattice
from irtformula.posterior.memory import allocate
from irtformula.runner.progress import progress_bar

if TYPE_CHECKING:
    import xarray as xr

_Fill = Callable[[Draws, np.ndarray], None]
"""Writes the log likelihoods under some draws into an array (draws, persons)."""
_STAGES = 10
_FEW_SPECIFIC = 10
"""The cost of two tiers grows as the specific traits times the items."""


def log_lik_by_person(
    bound: Bound, draws: Draws, chains: int, progress: bool = False
) -> xr.DataArray:
    import xarray as xr

    model, latents = bound.model, find_latents(bound.model)
    if latents is None:
        raise ResultError("by='person' needs a model with effects of persons. Use by='response'.")
    draws, count = latents.shared(draws), count_draws(draws)
    present, person = np.unique(bound.frame.codes[latents.persons.name], return_inverse=True)
    values = allocate((count, len(present)), "Pass fewer draws.")
    trait, first = find_trait(model, bound.frame), first_rows(person, len(present))
    if trait and suits_grid(patterns := Patterns(model, trait)):
        levels = bound.frame.codes[trait.block.factor][first]
        integrand = Integrand(patterns)
        grid = design_grid(integrand, draws)
        for part in chunks(count, len(present) // 20):
            values[part] = integrand.log_likelihood(take_draws(draws, part), grid)[:, levels]
    else:
        fill = (
            _on_two_grids(bound, draws, first)
            or _on_lattice(latents, bound.frame, person, draws)
            or _adaptively(Integral(latents, bound.frame, person, draws))
        )
        with progress_bar("Integrating abilities", count, progress) as advance:
            for stage in np.array_split(np.arange(count), min(count, _STAGES) if progress else 1):
                fill(take_draws(draws, stage), values[stage[0] : stage[-1] + 1])
                advance(len(stage))
    labels = np.array(latents.persons.labels, dtype=object)[present]
    coords = {"chain": np.arange(chains), "draw": np.arange(count // chains), "person": labels}
    return xr.DataArray(
        values.reshape(chains, count // chains, -1), coords, list(coords), "log_lik"
    )


def has_hard_integrals(bound: Bound) -> bool:
    """Whether persons have several effects, other than two tiers with few specific traits."""
    latents = find_latents(bound.model)
    if latents is None or (latents.size == 1 and not latents.inner):
        return False
    tiers = _shared_tiers(bound)
    return tiers is None or tiers.of_row.max() > _FEW_SPECIFIC


def _shared_tiers(bound: Bound) -> Tiers | None:
    model, tiers = bound.model, find_tiers(bound.model, bound.frame)
    if tiers is None:
        return None
    cells = Axes(model, tiers.frame, tiers.log_density, model.factors[tiers.factor].grain).cells
    return tiers if cells.size * lattice.ROWS_PER_CELL <= bound.frame.size else None


def _on_two_grids(bound: Bound, draws: Draws, first: np.ndarray) -> _Fill | None:
    """For two traits or a bifactor model, if some mesh resolves them."""
    tiers = _shared_tiers(bound)
    if tiers is None:
        return None
    # The tiers' factor may number the persons otherwise, as school:person does.
    integrand, persons = TwoTier(bound.model, tiers), bound.frame.codes[tiers.factor][first]
    try:
        mesh, shares = integrand.design(draws, most=10), integrand.shares
    except GridError:
        return None

    def fill(draws: Draws, out: np.ndarray) -> None:
        for part in chunks(len(out), shares.persons.size):
            some = take_draws(draws, part)
            out[part] = integrand.log_integrals(some, mesh)[:, integrand.persons.codes[persons]]
            for share in shares.offsets:
                by_part = share.counts @ shares.value(share.value, share.axis, some).T
                out[part] += by_part.reshape(*integrand.shape, -1).sum(axis=1)[persons].T

    return fill


def _on_lattice(latents: Latents, frame: Frame, person: np.ndarray, draws: Draws) -> _Fill | None:
    """For a few traits of one population, if some lattice resolves them."""
    model, is_plain = latents.model, not (latents.inner or any(x.by for x in latents.own))
    if not is_plain or not 1 < latents.size <= lattice.MOST_DIMENSIONS:
        return None
    outcomes = group_rows("outcome", lattice.curve_keys(latents, frame), frame.size)
    if outcomes.size * lattice.ROWS_PER_CELL > frame.size:
        return None
    rows, counts = (
        frame.take(outcomes.first),
        sparse.csr_array((frame.weights, (person, outcomes.codes))),
    )

    def by_draw(draws: Draws, nodes: np.ndarray) -> Iterator[np.ndarray]:
        for draw in (take_draws(draws, slice(k, k + 1)) for k in range(count_draws(draws))):
            abilities = nodes[:, None] @ latents.roots(rows, draw)[0, 0].T
            given: dict[Expr, np.ndarray] = {
                x: abilities[..., latents.abilities_of(x)] @ design_of(x, rows).T
                for x in latents.effects
            }
            table = Evaluator(rows, draw, model.steps, given).full(model.log_density)[:, 0]
            yield lattice.integrate(counts, table, nodes)

    nodes = lattice.choose_nodes(lambda x: np.hstack([*by_draw(thin(draws, 3), x)]), latents.size)
    return None if nodes is None else lambda draws, out: np.copyto(out, [*by_draw(draws, nodes)])


def _adaptively(integral: Integral) -> _Fill:
    warn_if_rough(integral)

    def fill(draws: Draws, out: np.ndarray) -> None:
        # The rule is settled by now, and holds for any of the draws.
        integral.draws = draws
        integral.log_likelihood(out)

    return fill


def warn_if_rough(integral: Integral) -> None:
    error = integral.rule[1]
    if error > 10 * TOLERANCE:
        warn(
            f"The integral over each person's {integral.dimensions} effects is only good to about "
            f"{error:.2g} in their log likelihood.",
            ConvergenceWarning,
        )
