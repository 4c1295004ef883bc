"""Samples population-level coefficients on uncorrelated columns of one scale.

Before: a coefficient near 1,000 for a column near 0.001, correlated with its neighbours.
After: raw values near 1, and `b = start + basis * raw`. Constants are rows of zeros in the basis.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg, sparse

from irtformula.ir.model import Predictor
from irtformula.passes.plan import Basis, Plan

_EVIDENCE = 30.0
"""The precision that a column of unit variance is taken to give its coefficient."""


def whiten_coefficients(plan: Plan) -> Plan:
    bases = {
        each.coefficients: _basis(plan, each, each.coefficients)
        for each in plan.model.predictors.values()
        if each.coefficients and plan.is_unbounded(each.coefficients)
    }
    return (
        replace(plan, bases=bases).noting("Design columns are scaled and decorrelated.")
        if bases
        else plan
    )


def _basis(plan: Plan, predictor: Predictor, vector: str) -> Basis:
    model, design = plan.model, plan.frame.designs[str(predictor.design)]
    start = np.array([density.centre for density in model.priors[vector]], dtype=float)
    free = np.flatnonzero(~model.is_constant(vector))
    prior = np.array([model.priors[vector][k].width for k in free], dtype=float) ** -2
    means = next(
        (np.array(x.means)[free] for x in model.intercepts if x.coefficients == vector), 0 * prior
    )
    gram = (design.T @ design).tocsr()[free][:, free] / plan.frame.size
    if predictor.wide or not len(free):
        # A dummy is judged by the rows that it covers.
        variances = (
            gram.diagonal() / np.maximum(design.count_nonzero(axis=0)[free], 1) * plan.frame.size
        )
        inner = sparse.diags_array(np.maximum(_EVIDENCE * variances + prior, 1e-300) ** -0.5)
    else:
        precision = _EVIDENCE * (gram.toarray() - np.outer(means, means)) + np.diag(prior)
        precision += np.diag(np.where(gram.diagonal() > 0, 1e-9 * _EVIDENCE * gram.diagonal(), 1))
        inner = sparse.csr_array(
            linalg.solve_triangular(linalg.cholesky(precision), np.eye(len(free)))
        )
    places = sparse.csr_array(
        (np.ones(len(free)), (free, np.arange(len(free)))), (len(start), len(free))
    )
    return Basis(start, sparse.csr_array(places @ inner), predictor.wide and len(free) > 0)
