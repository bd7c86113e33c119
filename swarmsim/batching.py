"""Control over how XLA runs batches and small loops. None of it changes a result."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Bool, Float

P = ParamSpec("P")
T = TypeVar("T")


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


@custom_vmap
def batch_any(flags: Bool[Array, "..."]) -> Bool[Array, ""]:
    """Whether any flag is set, over every enclosing `vmap` too.

    The result is not batched, so a `cond` on it runs one branch where it would run both.
    """
    return flags.any()


@batch_any.def_vmap
def _any_in_batch(axis_size: int, batched: list[bool], flags: Array) -> tuple[Array, bool]:
    return batch_any(flags), False


def one_at_a_time(function: Callable[P, T]) -> Callable[P, T]:
    """Under `vmap` on a CPU, loop over the batch.

    Each member then stays in cache and takes only the loop trips that it needs. The function
    must get every array as an argument.
    """
    return jax.custom_batching.sequential_vmap(function) if on_cpu() else function


def single_kernel(function: Callable[P, T]) -> Callable[P, T]:
    """Ask XLA's CPU compiler for one native function, loops included.

    Otherwise each operation is dispatched alone, which costs more than it computes on arrays as
    small as ours. Sorts, scatters and what XLA hands to a library (matrix products, large sums
    and maxima) cannot go inside: use loops, and `largest`.
    """

    return jax.jit(function)


def largest(values: Float[Array, "..."]) -> Float[Array, ""]:
    """`values.max()`, in a form that can go inside a single kernel."""
    return values.ravel()[jnp.argmax(values)]


def with_reference(fast: Callable[P, T], reference: Callable[P, T]) -> Callable[P, T]:
    """`fast`, differentiated as `reference`, which computes the same with fixed trip counts.

    Reverse mode cannot follow a loop whose length depends on the data.
    """
    function = jax.custom_jvp(one_at_a_time(fast))
    function.defjvp(lambda primals, tangents: jax.jvp(reference, primals, tangents))
    return function
