"""Control over how XLA runs batches and small loops. None of it changes a result."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Bool, Float, Int, Shaped

from swarmsim.kernels import abilities
from swarmsim.kernels.meshes import by_shard, unsplit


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


class Reference(NamedTuple):
    """`stack[which]`, for a large array that `one_at_a_time` should not copy out of its batch."""

    stack: Shaped[Array, "n ..."]
    which: Int[Array, ""]


def one_at_a_time[T](function: Callable[..., T]) -> Callable[..., T]:
    """Under `vmap` on a CPU, loop over the batch.

    Each member then stays in cache, and takes only the loop trips that it needs.
    """
    if not on_cpu():
        return function
    looped = custom_vmap(function)

    def loop(batched: list, args: list) -> T:
        size = len(jax.tree.leaves(eqx.filter(args, batched))[0])
        if not size:
            one = jax.tree.map(lambda a, b: jnp.zeros(a.shape[b:], a.dtype), args, batched)
            shapes = jax.eval_shape(function, *one)
            return jax.tree.map(lambda like: jnp.zeros((0, *like.shape), like.dtype), shapes)

        def run(index: Array) -> T:
            pick = partial(_member, index)
            return looped(*jax.tree.map(pick, args, batched, is_leaf=_is_reference))

        return lax.map(run, jnp.arange(size, dtype="int32"))

    @looped.def_vmap
    def over_batch(size: int, batched: list, *args: Any) -> tuple[T, Any]:
        results = by_shard(partial(loop, batched), list(args), batched)
        return results, jax.tree.map(lambda _: True, results)

    return looped


def _member(index: Array, value: Any, is_batched: Any) -> Any:
    if not isinstance(value, Reference):
        return lax.dynamic_index_in_dim(value, index, 0, False) if is_batched else value
    stack, which = value.stack, _member(index, value.which, is_batched.which)
    if is_batched.stack:
        return Reference(lax.collapse(stack, 0, 2), which + index * stack.shape[1])
    return Reference(stack, which)


def _is_reference(node: Any) -> bool:
    return isinstance(node, Reference)


def single_kernel[T](function: Callable[..., T]) -> Callable[..., T]:
    """Have XLA's CPU compiler emit one native function, loops included.

    Otherwise each operation is dispatched alone, which costs more than it computes on arrays as
    small as ours. The function must get every array as an argument, and be called from within
    `one_at_a_time`. It cannot sort, scatter, or use what XLA hands to a library: matrix products,
    and sums or maxima over an axis. Loop instead, or use `largest`.
    """
    if not on_cpu() or not abilities.marks_work():
        return function

    def kernel(*args: Any) -> tuple[T, Array]:
        # XLA aborts on an argument that its optimiser leaves unused, so read them all.
        firsts = [leaf.ravel()[0].astype(float) for leaf in jax.tree.leaves(args) if leaf.size]
        return function(*args), sum(firsts, jnp.zeros(()))

    def call(*args: Any) -> T:
        args = lax.optimization_barrier(args)  # a constant would be folded in, and so unused
        return lax.optimization_barrier(abilities.marked(kernel)(*args))[0]

    return call


def in_blocks[T](function: Callable[[Any], T], rows: Any, size: int) -> T:
    """`function(rows)`, on a CPU for `size` rows at a time, so that each block branches alone."""
    n = len(jax.tree.leaves(rows)[0])
    if n <= 2 * size or not on_cpu():
        return function(rows)
    blocks = jax.tree.map(lambda a: jnp.pad(a, (0, -n % size), "edge").reshape(-1, size), rows)
    return jax.tree.map(lambda a: a.ravel()[:n], lax.map(function, blocks))


def largest(values: Float[Array, "..."]) -> Float[Array, ""]:
    """`values.max()`, in a form that can go inside a single kernel."""
    values = values.ravel()
    while 8 < len(values) <= 512:  # by halves, in vectors; `argmax` takes one at a time
        half = (len(values) + 1) // 2
        values = jnp.where(values[:half] > values[-half:], values[:half], values[-half:])
    return values[jnp.argmax(values)]


def repeat[T](function: Callable[[T], T], value: T, times: Int[Array, ""], most: int) -> T:
    """Apply `function` as many `times` as the batch needs, in a loop that reverse mode can follow.

    Two scans of √`most` trips skip what is not needed, so time and memory hardly depend on `most`.
    `function` must leave a value alone that has had its `times`.
    """
    side = math.isqrt(most - 1) + 1

    def scan(inner: Callable[[T, Array], T], stride: int, value: T, first: Array) -> T:
        @jax.checkpoint
        def trip(value: T, start: Array) -> tuple[T, None]:
            return lax.cond(batch_any(start < times), inner, lambda v, _: v, value, start), None

        return lax.scan(trip, value, first + stride * jnp.arange(side, dtype="int32"))[0]

    few = partial(scan, lambda value, _: function(value), 1)
    return jax.checkpoint(lambda value: scan(few, side, value, jnp.int32(0)))(value)


def with_reference[T](fast: Callable[..., T], reference: Callable[..., T]) -> Callable[..., T]:
    """`fast`, differentiated as `reference`, which computes the same with fixed trip counts.

    Reverse mode cannot follow a loop whose length depends on the data. Nor can it follow a
    derivative's `cond` that `vmap` has turned into a choice, so branch on `batch_any` there.
    """
    function = jax.custom_jvp(one_at_a_time(fast) if on_cpu() else _all_batched(fast))
    function.defjvp(partial(jax.jvp, _all_batched(reference)))
    return unsplit(function)


def _all_batched[T](function: Callable[..., T]) -> Callable[..., T]:
    """`function`, with every result batched under `vmap` if any argument is.

    A function and its derivative must agree on which are, and a loop over the batch batches all.
    """

    def call(*args: Any) -> T:
        firsts = [jnp.ravel(leaf)[0] != 0 for leaf in jax.tree.leaves(args) if jnp.size(leaf)]
        either = jnp.stack(firsts).any()
        return jax.tree.map(lambda result: jnp.where(either, result, result), function(*args))

    return call
