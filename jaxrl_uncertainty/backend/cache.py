"""The one place that changes JAX's settings, and only when called."""

import os
from pathlib import Path

import jax


def setup() -> None:
    """Keep compiled programs in the user's cache folder, so that later processes start sooner.

    A folder already chosen with JAX_COMPILATION_CACHE_DIR is kept.
    """
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jaxrl-uncertainty"
        jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
