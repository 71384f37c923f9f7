"""One script for each figure or benchmark. Run one with `python -m experiments.NAME --out DIR`."""
