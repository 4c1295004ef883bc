"""Syntax tree and data to the intermediate representation."""
