"""Checks of assumptions and fit, and comparisons between models."""
