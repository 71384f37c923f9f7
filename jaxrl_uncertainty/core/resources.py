"""Refusing a job that would not fit."""

import psutil

from ..backend.cgroups import memory_quota
from .errors import InputError


def total_memory() -> float:
    """The bytes that the machine has, or that the process's control group allows."""
    return min(psutil.virtual_memory().total, memory_quota()[0])


def check_memory(needed: float, what: str, remedy: str) -> None:
    available = min(psutil.virtual_memory().available, memory_quota()[1])
    if needed > available:
        sizes = f"{needed / 1e9:,.1f} GB of memory and {available / 1e9:,.1f} GB is free"
        raise InputError(f"{what} would need {sizes}; {remedy}")
