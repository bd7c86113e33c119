"""Bins of bearings, and the nearest return in each.

Bin k of R holds the bearings in [-π + 2πk/R, -π + 2π(k+1)/R).
"""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from swarmsim.kernels.nearby import lesser, take

COMPARED_EDGES = 16  # up to here, comparing a bearing with every edge beats a binary search
TINY = 1e-20


def bearing_bin(dx: Array, dy: Array, rays: int) -> Int[Array, "..."]:
    """The bin of the bearing (dx, dy), exact on the axes and diagonals, and without a division.

    A bearing to the south is turned by π. It has then passed each edge with a greater cotangent.
    No bearing at all counts as 0 rad.
    """
    is_south = dy + TINY * dx < 0  # so due west is, and due east is not
    run, rise = jnp.where(is_south, -dx, dx), abs(dy)
    south, north = _cotangents(rays, dx.dtype)
    first = jnp.where(is_south, 0, rays // 2).astype("int32")
    if len(south) <= COMPARED_EDGES:
        edges = [
            s if s == n else jnp.where(is_south, s, n) for s, n in zip(south, north, strict=True)
        ]
        return sum(((run < rise * edge).astype("int32") for edge in edges), first)

    halvings = len(south).bit_length()
    table = np.full((2, 2**halvings), -np.inf, dx.dtype)
    table[:, : len(south)] = north, south

    def halve(trip: Array, passed: Array) -> Array:
        further = passed + (2 ** (halvings - 1) >> trip).astype("int32")
        edge = take(jnp.asarray(table.ravel()), is_south * jnp.int32(2**halvings) + further - 1)
        return jnp.where(run < rise * edge, further, passed)

    return first + lax.fori_loop(0, halvings, halve, jnp.zeros_like(first))


def _cotangents(rays: int, dtype: np.dtype) -> Float[np.ndarray, "2 edges"]:
    """Of the edges within the south and the north, raised so that an edge has passed itself."""
    ks = np.arange(1, (rays + 1) // 2)
    exact = (1 / np.tan(np.array([ks, ks - rays % 2 / 2]) * 2 * np.pi / rays)).round(12)
    return (exact + abs(exact) * np.finfo(dtype).eps + TINY).astype(dtype)


def keep_nearer(nearest: Float[Array, "rays n"], bin: Array | int, distance: Array) -> Array:
    """`nearest` with one more return for each agent."""
    candidate = jnp.where(bin == np.arange(len(nearest), dtype="int32")[:, None], distance, jnp.inf)
    return lesser(candidate, nearest)
