"""What the installed JAX can do for speed. It is asked, so a missing feature costs speed alone."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp

# Without it XLA stops at 256 bits, even on a CPU that has more.
WIDEST_VECTORS = {"xla_cpu_prefer_vector_width": 512}
# XLA makes a kernel of a loop unasked if a trip touches less than this. `jit` has no such option.
LARGER_LOOPS = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=16777216"


def marked[T](function: Callable[..., T]) -> Callable[..., T]:
    """`function` as a call with the marks that XLA puts on its own small loops.

    They are not a stable interface, so ask `marks_work` first.
    """
    from jax.experimental.xla_metadata import set_xla_metadata

    def kernel(*args: Any) -> T:
        # XLA takes a kernel apart if it would share an operation out over cores. The loops inside
        # keep the outer mark, so that each is then a kernel still.
        with set_xla_metadata(inlineable="true"):
            return function(*args)

    def call(*args: Any) -> T:
        with set_xla_metadata(xla_cpu_small_call="true", inlineable="false"):
            return jax.jit(kernel)(*args)

    return call


@functools.cache
def marks_work() -> bool:
    """Whether a marked call reaches the compiled program as one call, with its mark."""
    program = _compiled(lambda x: marked(jnp.sin)(x), {}) or ""
    return any(
        " call(" in line and 'xla_cpu_small_call="true"' in line for line in program.splitlines()
    )


@functools.cache
def compiler_options() -> dict[str, Any]:
    """Those that help and that this compiler knows. They are for an outermost `jit` only."""
    return WIDEST_VECTORS if _compiled(jnp.sin, WIDEST_VECTORS) else {}


def shortcomings() -> list[str]:
    """What this JAX lacks on a CPU, and what that costs."""
    no_marks = (
        "cannot compile a loop as one kernel on request, so swarms run several times slower. "
        f"XLA_FLAGS={LARGER_LOOPS} may win most of that back"
    )
    works = {no_marks: marks_work(), "cannot be asked for 512-bit vectors": compiler_options()}
    return [f"JAX {jax.__version__} {lack}" for lack in works if not works[lack]]


def _compiled(function: Callable, options: dict[str, Any]) -> str | None:
    """The program of `function`, or None if JAX refuses it."""

    def attempt() -> str | None:
        lowered = jax.jit(function).lower(jax.ShapeDtypeStruct((8,), jnp.float32))
        return lowered.compile(options).as_text()

    with ThreadPoolExecutor(1) as thread:  # which has none of the caller's traces and meshes
        outcome = thread.submit(attempt)
        return None if outcome.exception() else outcome.result()
