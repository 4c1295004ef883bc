"""Optimisations that turn a model into a sampling plan."""
