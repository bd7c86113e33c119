"""Keeping compiled code from one command to the next."""

import contextlib

import jax
import platformdirs

MAX_BYTES = 2**30


def keep_compiled_code() -> None:
    """Turn JAX's cache on in the user's own folder, unless they have set it up themselves."""
    chosen = jax.config.values
    if chosen["jax_compilation_cache_dir"] or not chosen["jax_enable_compilation_cache"]:
        return
    folder = platformdirs.user_cache_path("swarmsim", appauthor=False) / "compiled"
    with contextlib.suppress(OSError):  # a home that cannot be written to only costs time
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # what is in it gets run
        (folder / "writable").touch()
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", MAX_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.02)
