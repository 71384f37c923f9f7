import pytest


def slow_except(names, *quick):
    """Cases for every name, of which the default command runs only those given."""
    return [name if name in quick else pytest.param(name, marks=pytest.mark.slow) for name in names]
