"""Control over how XLA runs batches and small loops. None of it changes a result."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax
from jax.custom_batching import custom_vmap
from jax.experimental.xla_metadata import set_xla_metadata
from jaxtyping import Array, Bool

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
    small as ours. Sorts and scatters cannot go inside. Other back ends ignore the request.
    """

    @functools.wraps(function)
    def call(*args: Any) -> T:
        if not on_cpu():
            return function(*args)  # type: ignore[call-arg]
        with set_xla_metadata(xla_cpu_small_call="true", inlineable="false"):
            return jax.jit(lambda *args: function(*args))(*args)  # type: ignore[call-arg]

    return call  # type: ignore[return-value]


def with_reference(fast: Callable[P, T], reference: Callable[P, T]) -> Callable[P, T]:
    """`fast`, differentiated as `reference`, which computes the same with fixed trip counts.

    Reverse mode cannot follow a loop whose length depends on the data.
    """
    function = jax.custom_jvp(one_at_a_time(fast))
    function.defjvp(lambda primals, tangents: jax.jvp(reference, primals, tangents))
    return function
