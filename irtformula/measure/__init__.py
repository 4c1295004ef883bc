"""Item tables, scores, information and simulation, derived from any fitted formula."""
