"""The density that a Stan program gives brms's parameters, and what that density should be."""

from dataclasses import replace

import numpy as np
import stanli
from scipy import sparse, stats
from scipy.special import logsumexp

from irtformula.ir.model import Support
from irtformula.numeric import responses
from irtformula.numeric.new_levels import covariance_roots
from irtformula.numeric.probes import scattered_draws
from irtformula.numeric.trait import by_level
from irtformula.passes.follow_asymptotes import refit_shear
from irtformula.passes.marginalise import fit_grid
from irtformula.passes.plan import Centring, Stretch
from irtformula.stan.program import write_program

SCIPY = {
    "normal": stats.norm.logpdf,
    "std_normal": stats.norm.logpdf,
    "student_t": stats.t.logpdf,
    "cauchy": stats.cauchy.logpdf,
    "logistic": stats.logistic.logpdf,
    "double_exponential": stats.laplace.logpdf,
    "gumbel": stats.gumbel_r.logpdf,
    "skew_normal": lambda x, location, scale, skew: stats.skewnorm.logpdf(x, skew, location, scale),
    "uniform": lambda x, low, high: stats.uniform.logpdf(x, low, high - low),
    "lognormal": lambda x, mu, sigma: stats.lognorm.logpdf(x, sigma, scale=np.exp(mu)),
    "exponential": lambda x, rate: stats.expon.logpdf(x, scale=1 / rate),
    "gamma": lambda x, shape, rate: stats.gamma.logpdf(x, shape, scale=1 / rate),
    "inv_gamma": lambda x, shape, scale: stats.invgamma.logpdf(x, shape, scale=scale),
    "weibull": lambda x, shape, scale: stats.weibull_min.logpdf(x, shape, scale=scale),
    "chi_square": stats.chi2.logpdf,
    "beta": stats.beta.logpdf,
    "dirichlet": lambda x, alpha: (alpha - 1) * np.log(x),
}


def with_random_tuning(plan, rng):
    """Tuning must never change the posterior, so any values will do."""
    centring = {
        name: Centring(rng.gamma(2, 1, x.pull.shape), 0.3 * rng.normal(size=x.pull.shape))
        for name, x in plan.centring.items()
    }
    stretch = plan.stretch
    if stretch:
        size = len(stretch.origin)
        local = np.diag(rng.uniform(0.5, 1, size)) + np.diag(rng.uniform(-0.3, 0.3, size - 1), 1)
        along, across = 0.1 * rng.normal(size=(2, size, 2))
        origin = 0.2 * rng.normal(size=size)
        stretch = Stretch(stretch.parts, origin, sparse.csr_array(local), along, across.T)
    knees = {name: rng.uniform(0.5, 2, len(x)) for name, x in plan.knees.items()}
    shear = plan.shear
    if shear:
        lifts = tuple(replace(x, usual=rng.uniform(0, 1, x.usual.shape)) for x in shear.lifts)
        followers = {
            name: replace(
                x,
                pushes=_fitted_pushes(plan)[name] * rng.normal(size=x.pushes.shape),
                vagueness=rng.uniform(0, 1, x.vagueness.shape),
            )
            for name, x in shear.followers.items()
        }
        shear = replace(shear, lifts=lifts, followers=followers)
    return replace(plan, centring=centring, stretch=stretch, knees=knees, shear=shear)


def _fitted_pushes(plan):
    """1 for each value that a pilot would move. The rest must stay, as the lifts depend on them."""
    fitted = refit_shear(plan, scattered_draws(plan.model, np.full(4, 0.3)), least_travel=0).shear
    assert all(each.pushes.any() for each in fitted.followers.values())
    return {name: np.sign(x.pushes) for name, x in fitted.followers.items()}


class Interpreted:
    """A plan's program, run without compiling it."""

    def __init__(self, plan):
        self.plan, self.program = plan, write_program(plan)
        self.stan = stanli.Model(stan_code=self.program.code, data=self.program.data)
        self.size = self.stan.n_unconstrained

    def draws(self, points):
        """brms's parameters at unconstrained points, from a sampler that cannot move."""
        still = {"warmup": 0, "samples": 1, "max_depth": 1, "step_size": 1e-200}
        output = self.stan.sample(
            chains=len(points),
            inits=points,
            adapt_engaged=False,
            parallel_chains=1,
            refresh=0,
            **still,
        )
        names = [x for x in self.plan.model.vectors if np.prod(output.variables.get(x, 0))]
        return self.plan.sampled({name: output[name] for name in names})

    def density(self, point):
        """The draw at a point, and its log density less a Jacobian from finite differences."""
        nudges = 1e-5 * np.eye(self.size)
        draws = self.draws(np.vstack([point, point + nudges, point - nudges]))
        values = _free_values(self.plan.model, draws)
        jacobian = (values[1 : self.size + 1] - values[self.size + 1 :]) / 2e-5
        density = self.stan.log_prob_grad(point)[0] - np.linalg.slogdet(jacobian)[1]
        return {name: each[:1] for name, each in draws.items()}, density


def _free_values(model, draws):
    columns = [
        draws[x.name].reshape(len(draws[x.name]), -1) for x in model.blocks if x.name in draws
    ]
    for name, parameter in model.parameters.items():
        free = draws[name][:, ~model.is_constant(name)]
        columns.append(free[:, 1:] if parameter.support is Support.SIMPLEX else free)
    return np.hstack(columns)


def log_posterior(model, frame, draw):
    """From SciPy's distributions. Effects that the draw lacks are integrated by brute force."""
    total = sum(
        SCIPY[density.name](value, *density.arguments)
        for name, densities in model.priors.items()
        for value, density in zip(draw[name][0], densities, strict=True)
        if density.name not in ("flat", "constant", "lkj")
    )
    for block in model.blocks:
        total += _log_density_of_effects(model, frame, block, draw)
    absent = [block for block in model.blocks if block.name not in draw]
    if absent:
        return total + integrated_log_likelihood(model, frame, absent, draw).sum()
    return total + responses.log_likelihood(model, frame, draw).sum()


def _log_density_of_effects(model, frame, block, draw):
    roots, groups = covariance_roots(block, draw)[0], by_level(model, frame, block)
    log_roots, total = np.log(np.diagonal(roots, axis1=1, axis2=2)), 0
    if block.name in draw:
        standard = np.linalg.solve(roots[groups], draw[block.name][0][:, :, None])[:, :, 0]
        weights = np.ones(len(groups))
        if block.weighted:
            weights = frame.by_level(block.factor, block.weight_column, len(groups))
        total += weights @ stats.norm.logpdf(standard).sum(axis=1) - log_roots[groups].sum()
    if block.correlated:
        shape = model.priors[block.cor][0].arguments[0]
        total += 2 * (shape - 1) * (log_roots.sum() - np.log(draw[block.sd]).sum())
    return total


def effects_on_a_grid(model, frame, blocks, draw):
    """The draw with all persons at each node of a full product grid, and the joint log density
    by node and person, through the ordinary likelihood of each response."""
    persons = frame.codes[model.ability_factor.name]
    # The place of each level among those of its person, as a person has one for each testlet.
    owners = [persons[np.unique(frame.codes[x.factor], return_index=True)[1]] for x in blocks]
    ranks = [np.array([(own[:k] == x).sum() for k, x in enumerate(own)]) for own in owners]
    width = sum(len(x.coefficients) * (r.max() + 1) for x, r in zip(blocks, ranks, strict=True))
    line = np.linspace(-9, 9, 361) if width == 1 else np.linspace(-7, 7, 141)
    weights = stats.norm.pdf(line)
    if width > 2:
        line, weights = np.polynomial.hermite_e.hermegauss(24 if width == 3 else 13)
    places = np.indices([len(line)] * width).reshape(width, -1).T
    draws, start = {name: np.repeat(x, len(places), axis=0) for name, x in draw.items()}, 0
    for block, rank in zip(blocks, ranks, strict=True):
        roots, size = (
            covariance_roots(block, draw)[0][by_level(model, frame, block)],
            len(block.coefficients),
        )
        nodes = line[places[:, start + size * rank[:, None] + np.arange(size)]]
        draws[block.name] = np.einsum("pij,npj->npi", roots, nodes)
        start += size * (rank.max() + 1)
    members = np.eye(persons.max() + 1)[persons]
    log_weights = np.log(weights / weights.sum())[places].sum(axis=1, keepdims=True)
    return draws, responses.log_likelihood(model, frame, draws) @ members + log_weights


def integrated_log_likelihood(model, frame, blocks, draw):
    return logsumexp(effects_on_a_grid(model, frame, blocks, draw)[1], axis=0)


def density_offsets(plan, points=3, seed=0):
    """Stan's log density less the true one, at random points. They must all be equal."""
    rng = np.random.default_rng(seed)
    program = Interpreted(with_random_tuning(plan, rng))
    assert program.size == sum(program.program.sampled.values())
    places, offsets = rng.uniform(-0.5, 0.5, (points, program.size)), []
    if plan.marginal:
        # As in a fit, the grid is chosen for the draws at hand.
        program = Interpreted(fit_grid(program.plan, program.draws(places), tolerance=1e-7))
    for point in places:
        draw, density = program.density(point)
        offsets.append(density - log_posterior(plan.model, plan.frame, draw))
    return np.array(offsets)
