"""One self-contained HTML page about a fit. It computes no statistics of its own."""
