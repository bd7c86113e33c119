"""Sorting by cell, which XLA's own sort does with a function call for each comparison."""

from functools import partial

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

from swarmsim.kernels import abilities
from swarmsim.kernels.batching import on_cpu, single_kernel

Ints = Int[Array, " n"]
LEAST_BITS = 8


def sort_cells(rows: Ints, columns: Ints, stride: int) -> tuple[Ints, Ints]:
    """The keys `row * stride + column` in order, and where each came from. Neither is negative."""
    keys, order = rows * stride + columns, jnp.arange(len(rows), dtype="int32")
    if not on_cpu() or not abilities.marks_work():
        return lax.sort((keys, order), is_stable=False)  # type: ignore[return-value]
    # Without the unused columns, the keys have fewer digits.
    dense = rows * (columns.max() + 1) + columns
    digit = max(len(rows).bit_length(), LEAST_BITS)
    order = single_kernel(partial(_by_digits, digit))(dense, 32 - lax.clz(dense.max()))
    return keys[order], order


def _by_digits(digit: int, keys: Ints, n_bits: Int[Array, ""]) -> Ints:
    """A radix sort of the lowest `n_bits`, `digit` of them at a time."""
    n, n_buckets = len(keys), 2**digit

    def sort_by_digit(trip: Array, order: Ints) -> Ints:
        buckets = _get(keys, order) >> trip * digit & n_buckets - 1

        def count(i: Array, counts: Array) -> Array:
            return _set(counts, _get(buckets, i), _get(counts, _get(buckets, i)) + 1)

        def place(i: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            starts, placed, slot = state
            starts = _set(starts, _get(buckets, i), slot + 1)
            following = _get(starts, _get(buckets, lax.min(i + 1, jnp.int32(n - 1))))
            return starts, _set(placed, slot, _get(order, i)), following

        counts = lax.fori_loop(jnp.int32(0), jnp.int32(n), count, jnp.zeros(n_buckets, "int32"))
        starts = lax.scan(lambda total, size: (total + size, total), jnp.int32(0), counts)[1]
        state = starts, jnp.zeros_like(order), _get(starts, buckets[0])
        return lax.fori_loop(jnp.int32(0), jnp.int32(n), place, state)[1]

    return lax.fori_loop(
        jnp.int32(0), -(-n_bits // digit), sort_by_digit, jnp.arange(n, dtype="int32")
    )


def _get(array: Array, index: Array) -> Array:
    return array.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _set(array: Array, index: Array, value: Array) -> Array:
    """A single kernel cannot scatter."""
    return lax.dynamic_update_index_in_dim(array, value, index, 0, allow_negative_indices=False)
