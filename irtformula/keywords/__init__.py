"""Formula text from keywords, in the vocabulary of birtms."""

from irtformula.keywords.building import build_formula

__all__ = ["build_formula"]
