"""Walls mirror the normal velocity of a body that reaches them, and leave its spin alone.

A body that would cross a wall in this frame turns round at mid-frame. So it never enters the
wall, and the step stays reversible: a bounce timed more exactly heats a crowd that is in contact.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from swarmsim.checks import Coefficient
from swarmsim.nearby import squared_length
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

    def drift(self, shift: Pair, velocity: Pair, dt: Coefficient) -> tuple[Pair, Pair]:
        """Move in the plane for `dt`: the new shift and velocity."""
        ahead = tuple(s + v * dt for s, v in zip(shift, velocity, strict=True))
        after = tuple(
            jnp.where(jnp.where(v > 0, a > most, a < least), -v, v)
            for v, a, least, most in zip(velocity, ahead, self.least, self.most, strict=True)
        )
        if self.obstacles is not None:
            after = self._off_cells(self.obstacles, shift, ahead, velocity, after)
        moves = zip(shift, velocity, after, strict=True)
        return tuple(s + (v + w) * (dt / 2) for s, v, w in moves), after

    def _off_cells(
        self, obstacles: Obstacles, shift: Pair, ahead: Pair, velocity: Pair, after: Pair
    ) -> Pair:
        """`after`, for bodies that meet the face or the corner of a wall cell.

        A body no wider than a cell can touch only the three others at the nearest cell corner.
        """
        size = obstacles.cell_size
        start = [origin - obstacles.corner[axis] for axis, origin in enumerate(self.origin)]
        line = [jnp.round((s + d) / size) for s, d in zip(start, shift, strict=True)]
        corner = [k * size - s for k, s in zip(line, start, strict=True)]
        now, soon = ([p - c for p, c in zip(at, corner, strict=True)] for at in (shift, ahead))
        (i, j), (other_i, other_j) = (
            [k.astype("int32") - ((p < 0) == own) for k, p in zip(line, now, strict=True)]
            for own in (True, False)
        )
        faces = obstacles.is_wall(other_i, j), obstacles.is_wall(i, other_j)

        approach = now[0] * velocity[0] + now[1] * velocity[1]
        juts = obstacles.is_wall(other_i, other_j) & ~faces[0] & ~faces[1]
        glances = juts & (squared_length(soon) < self.radius**2) & (approach < 0)
        mirror = 2 * approach / jnp.where(glances, squared_length(now), 1)

        def bounce(axis: int) -> Array:
            side, v = jnp.where(now[axis] < 0, -1, 1), velocity[axis]
            hits = faces[axis] & (side * soon[axis] < self.radius) & (side * v < 0)
            return jnp.where(hits, -v, jnp.where(glances, v - mirror * now[axis], after[axis]))

        return bounce(0), bounce(1)
