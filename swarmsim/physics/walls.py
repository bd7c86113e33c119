"""Walls mirror the normal velocity of a body that reaches them, and leave its spin alone."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

Pair = tuple[Float[Array, " N"], ...]


class Walls(NamedTuple):
    """How far each body can shift along x and y before it touches the boundary."""

    least: Pair
    most: Pair

    @classmethod
    def around(cls, origin: Pair, radius: Array, bounds: Float[Array, "2 2"]) -> "Walls":
        least = tuple(bounds[0, axis] - origin[axis] + radius for axis in range(2))
        return cls(least, tuple(bounds[1, axis] - origin[axis] - radius for axis in range(2)))

    def drift(self, shift: Pair, velocity: Pair, dt: ArrayLike) -> tuple[Pair, Pair]:
        """Move in the plane for `dt`, bouncing on the way."""
        axes = zip(shift, velocity, self.least, self.most, strict=True)
        (x, vx), (y, vy) = (_drift_between(*axis, dt) for axis in axes)
        return (x, y), (vx, vy)


def _drift_between(
    shift: Array, velocity: Array, least: Array, most: Array, dt: ArrayLike
) -> tuple[Array, Array]:
    free = shift + velocity * dt
    # A body that starts inside a wall turns round where it is.
    stop = jnp.where(velocity > 0, jnp.maximum(most, shift), jnp.minimum(least, shift))
    bounces = (free - stop) * velocity > 0
    return jnp.where(bounces, 2 * stop - free, free), jnp.where(bounces, -velocity, velocity)
