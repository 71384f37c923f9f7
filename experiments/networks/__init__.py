"""Experiments with the network agents. Their defaults were chosen on seeds below `FIRST_SEED`."""

FIRST_SEED = 100


def held_out(seeds: int) -> range:
    return range(FIRST_SEED, FIRST_SEED + seeds)
