"""Experiments with the network agents."""


def held_out(seeds: int, first: int = 100) -> range:
    """Seeds below `first` are for tuning."""
    return range(first, first + seeds)
