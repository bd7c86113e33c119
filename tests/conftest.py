import os
import time
from pathlib import Path

import hypothesis
import jax
import pytest

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

MAPPINGS = Path("/proc/self/maps")

# These check what the optimiser makes, or run for long. The rest spend their time compiling, which
# without it takes half as long.
OPTIMISED = (
    "envs/test_recorded",
    "envs/test_two_worlds",
    "grid/test_recorded",
    "kernels/",
    "physics/",
    "policies/",
    "sensors/",
    "tasks/",
    "test_docs",
    "test_notebooks",
    "train/test_learning",
    "train/test_networks",
    "validation/test_endurance",
)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """The two kinds of code round differently, so none is kept, and child processes follow suit."""
    hasty = not item.path.relative_to(Path(__file__).parent).as_posix().startswith(OPTIMISED)
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = str(hasty)
    if hasty != jax.config.read("jax_disable_most_optimizations"):
        jax.config.update("jax_disable_most_optimizations", hasty)
        jax.clear_caches()


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    """Lets workers and commands share compiled code, outside the user's cache folder."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    folder = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(shared / "compiled"))
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@pytest.fixture(autouse=True)
def room_to_compile():
    """Each kernel takes memory mappings, and XLA crashes at Linux's limit of 65,530 a process."""
    start = time.monotonic()
    yield
    may_have_compiled = time.monotonic() - start > 0.5
    if may_have_compiled and MAPPINGS.exists() and MAPPINGS.read_bytes().count(b"\n") > 35_000:
        jax.clear_caches()
