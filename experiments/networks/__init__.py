"""Experiments with the network agents. Seeds below `FIRST_SEED` are for tuning."""

FIRST_SEED = 100


def held_out(seeds: int) -> range:
    return range(FIRST_SEED, FIRST_SEED + seeds)
