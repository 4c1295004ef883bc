"""Marginal maximum likelihood, in NumPy: no program is compiled."""
