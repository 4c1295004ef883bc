"""Formula text to a syntax tree with source spans."""
