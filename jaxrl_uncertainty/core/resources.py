"""Refusing a job that would not fit."""

import psutil

from .errors import InputError


def check_memory(needed: float, what: str, remedy: str) -> None:
    available = psutil.virtual_memory().available
    if needed > available:
        sizes = f"{needed / 1e9:,.1f} GB of memory and {available / 1e9:,.1f} GB is free"
        raise InputError(f"{what} would need {sizes}; {remedy}")
