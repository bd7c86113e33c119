"""Walls mirror the normal velocity of a body that reaches them, and leave its spin alone."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from swarmsim.obstacles import Obstacles

Pair = tuple[Float[Array, " N"], ...]


class Walls(NamedTuple):
    """The boundary and the wall cells, as each body sees them from its origin."""

    least: Pair
    most: Pair
    """How far a body can shift along x and y before it touches the boundary."""
    obstacles: Obstacles | None
    origin: Pair
    radius: Float[Array, " N"]

    @classmethod
    def around(
        cls, origin: Pair, radius: Array, bounds: Float[Array, "2 2"], obstacles: Obstacles | None
    ) -> "Walls":
        least = tuple(bounds[0, axis] - origin[axis] + radius for axis in range(2))
        most = tuple(bounds[1, axis] - origin[axis] - radius for axis in range(2))
        return cls(least, most, obstacles, origin[:2], radius)

    def drift(self, shift: Pair, velocity: Pair, dt: ArrayLike) -> tuple[Pair, Pair]:
        """Move in the plane for `dt`, bouncing on the way."""
        least, most = self.least, self.most
        if self.obstacles is not None:
            velocity, least, most = self._meet_cells(self.obstacles, shift, velocity)
        axes = zip(shift, velocity, least, most, strict=True)
        (x, vx), (y, vy) = (_drift_between(*axis, dt) for axis in axes)
        return (x, y), (vx, vy)

    def _meet_cells(self, obstacles: Obstacles, shift: Pair, velocity: Pair) -> tuple[Pair, ...]:
        """Bounce off a corner, and narrow the limits to the faces of wall cells.

        A body no wider than a cell can touch only the three others at the nearest cell corner.
        """
        size = obstacles.cell_size
        start = [origin - obstacles.corner[axis] for axis, origin in enumerate(self.origin)]
        line = [jnp.round((s + d) / size) for s, d in zip(start, shift, strict=True)]
        corner = [k * size - s for k, s in zip(line, start, strict=True)]
        away = [d - c for d, c in zip(shift, corner, strict=True)]
        (i, j), (other_i, other_j) = (
            [k.astype("int32") - ((a < 0) == own) for k, a in zip(line, away, strict=True)]
            for own in (True, False)
        )
        faces = obstacles.is_wall(other_i, j), obstacles.is_wall(i, other_j)

        distance2 = away[0] ** 2 + away[1] ** 2
        approach = away[0] * velocity[0] + away[1] * velocity[1]
        juts = obstacles.is_wall(other_i, other_j) & ~faces[0] & ~faces[1]
        bounces = juts & (distance2 < self.radius**2) & (approach < 0)
        mirror = jnp.where(bounces, 2 * approach / jnp.where(bounces, distance2, 1), 0)
        velocity = tuple(v - mirror * a for v, a in zip(velocity, away, strict=True))

        sides = list(zip(faces, away, corner, self.least, self.most, strict=True))
        least = tuple(jnp.where(f & (a >= 0), c + self.radius, low) for f, a, c, low, _ in sides)
        most = tuple(jnp.where(f & (a < 0), c - self.radius, high) for f, a, c, _, high in sides)
        return velocity, least, most


def _drift_between(
    shift: Array, velocity: Array, least: Array, most: Array, dt: ArrayLike
) -> tuple[Array, Array]:
    free = shift + velocity * dt
    # A body that starts inside a wall turns round where it is.
    stop = jnp.where(velocity > 0, jnp.maximum(most, shift), jnp.minimum(least, shift))
    bounces = (free - stop) * velocity > 0
    return jnp.where(bounces, 2 * stop - free, free), jnp.where(bounces, -velocity, velocity)
