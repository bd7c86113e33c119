import os
import time
from pathlib import Path

import hypothesis
import jax
import pytest

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

MAPPINGS = Path("/proc/self/maps")


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    """Keeps the commands that tests start out of the user's cache folder."""
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(tmp_path_factory.mktemp("compiled")))


@pytest.fixture(autouse=True)
def room_to_compile():
    """Each kernel takes memory mappings, and XLA crashes at Linux's limit of 65,530 a process."""
    start = time.monotonic()
    yield
    may_have_compiled = time.monotonic() - start > 0.5
    if may_have_compiled and MAPPINGS.exists() and MAPPINGS.read_bytes().count(b"\n") > 35_000:
        jax.clear_caches()


@pytest.fixture(scope="module")
def hasty_compiler():
    """For modules that compile much and run little: it takes 40% of the time to make slower code.

    That code rounds a little differently, so none of it is shared with other modules.
    """
    jax.clear_caches()
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
    jax.clear_caches()
