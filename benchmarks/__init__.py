"""Speed and agreement of irtformula and its peers on real data."""
