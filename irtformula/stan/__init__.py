"""A sampling plan to Stan text and data."""
