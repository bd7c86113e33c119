"""Walls mirror the normal velocity of a body that reaches them, and leave its spin alone.

A free body turns round at the moment it touches, which gradients through a bounce depend on. One
in contact with a peer turns at mid-frame: that keeps the step reversible, where exact timing would
heat a crowd. Neither enters the wall.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from swarmsim.base.checks import Coefficient
from swarmsim.kernels.batching import batch_any, in_blocks, largest
from swarmsim.kernels.nearby import squared_length
from swarmsim.world.walls import Obstacles

Pair = tuple[Float[Array, " N"], ...]
Mask = Bool[Array, " N"]
Leeway = Float[Array, " N"] | None  # how far each body can go and surely touch no wall cell

WEDGED = 0.999  # of its radius: a body that two bounces leave nearer to a wall stays where it was
LOOKOUT = 1.2  # in radii from its centre: how far a body looks for wall cells
LOOKING_TOGETHER = 64  # bodies: in a larger swarm, someone is at a wall in every step


class Path(NamedTuple):
    """One frame's motion along one axis."""

    start: Float[Array, " N"]
    end: Float[Array, " N"]
    velocity: Float[Array, " N"]

    def mirrored(self, wall: Array, free: Mask) -> Path:
        """The path, if the body touches a wall where its centre reaches `wall`."""
        start, end, velocity = self
        hits = (end - wall) * velocity > 0
        timed = free & ((start - wall) * velocity <= 0)
        back = jnp.where(timed, 2 * wall - end, start)
        return Path(start, jnp.where(hits, back, end), jnp.where(hits, -velocity, velocity))


class Walls(NamedTuple):
    """The boundary and the wall cells, as each body sees them from its origin."""

    least: Pair
    most: Pair
    """How far a body can shift along x and y before it touches the boundary."""
    obstacles: Obstacles | None
    origin: Pair
    radius: Float[Array, " N"]
    rows: Int[Array, ""] | None
    """How many rows of cells the widest body looks over."""

    @classmethod
    def around(
        cls, origin: Pair, radius: Array, bounds: Float[Array, "2 2"], obstacles: Obstacles | None
    ) -> Walls:
        least = tuple(bounds[0, axis] - origin[axis] + radius for axis in range(2))
        most = tuple(bounds[1, axis] - origin[axis] - radius for axis in range(2))
        rows = None if obstacles is None else obstacles.rows_within(LOOKOUT * largest(radius))
        return cls(least, most, obstacles, origin[:2], radius, rows)

    def no_leeway(self) -> Leeway:
        return None if self.obstacles is None else jnp.zeros_like(self.radius)

    def drift(
        self, shift: Pair, velocity: Pair, dt: Coefficient, free: Mask, leeway: Leeway
    ) -> tuple[Pair, Pair, Leeway]:
        """Move in the plane for `dt`, and by less than a radius: the shift, velocity and leeway.

        Wall cells are looked up only once some body has used up its leeway.
        """
        x, y = (
            Path(s, s + v * dt, v).mirrored(jnp.where(v > 0, most, least), free)
            for s, v, least, most in zip(shift, velocity, self.least, self.most, strict=True)
        )
        end, velocity = (x.end, y.end), (x.velocity, y.velocity)
        if leeway is None:
            return end, velocity, None

        left = leeway - lax.stop_gradient(abs(x.end - x.start) + abs(y.end - y.start))

        def look(bodies: tuple) -> tuple[Pair, Pair, Array]:
            (least, most, origin, radius), move = bodies
            theirs = self._replace(least=least, most=most, origin=origin, radius=radius)
            return theirs._look(dt, *move)

        places = self.least, self.most, self.origin, self.radius
        return in_blocks(look, (places, (shift, end, velocity, free, left)), LOOKING_TOGETHER)

    def _look(
        self, dt: Coefficient, start: Pair, end: Pair, velocity: Pair, free: Mask, left: Array
    ) -> tuple[Pair, Pair, Array]:
        """If some body has no leeway `left`, bounce any that touch a cell, and measure anew."""

        def measure() -> tuple[Pair, Pair, Array]:
            assert self.obstacles is not None and self.rows is not None
            nearest2 = self.obstacles.nearest2(self.origin, end, LOOKOUT * self.radius, self.rows)
            leeway = 0.9 * lax.stop_gradient(jnp.sqrt(nearest2) - self.radius)  # less, for rounding
            return lax.cond(
                batch_any(nearest2 < self.radius**2),
                lambda: (*self._off_cells(start, end, velocity, dt, free), leeway),
                lambda: (end, velocity, leeway),
            )

        return lax.cond(batch_any(left <= 0), measure, lambda: (end, velocity, left))

    def _from_cells(self, shift: Pair) -> Pair:
        assert self.obstacles is not None and self.rows is not None
        return self.obstacles.from_nearest(self.origin, shift, self.radius, self.rows)

    def _off_cells(
        self, start: Pair, end: Pair, velocity: Pair, dt: Coefficient, free: Mask
    ) -> tuple[Pair, Pair]:
        """Bounce off the nearest wall cell, and then off the next, as in the corner of a room."""

        def bounce(_: Array, state: tuple[Pair, Pair, Pair]) -> tuple[Pair, Pair, Pair]:
            end, velocity = _bounce(*state, self.radius, dt, free)
            return end, velocity, self._from_cells(end)

        offset = self._from_cells(end)
        touches = squared_length(offset) < self.radius**2
        end, velocity, offset = lax.fori_loop(0, 2, bounce, (end, velocity, offset))
        # Or a crowd could work a body, a little in each frame, through a gap that is too narrow.
        wedged = squared_length(offset) < (WEDGED * self.radius) ** 2
        for before, after, least, most in zip(start, end, self.least, self.most, strict=True):
            slack = (1 - WEDGED) * self.radius
            beyond = (after < least - slack) & (after < before)
            wedged |= touches & (beyond | (after > most + slack) & (after > before))
        return tuple(jnp.where(wedged, s, e) for s, e in zip(start, end, strict=True)), velocity


def _bounce(
    end: Pair, velocity: Pair, offset: Pair, radius: Array, dt: Coefficient, free: Mask
) -> tuple[Pair, Pair]:
    """The end and velocity of a path that would finish at `offset` from a face or a corner."""
    depth = radius**2 - squared_length(offset)
    # Motion along a face does not count.
    across = tuple(jnp.where(d == 0, 0, v) for d, v in zip(offset, velocity, strict=True))
    offset = tuple(jnp.where(depth > 0, d, 0) for d in offset)
    speed2, leaving = squared_length(across), _dot(offset, across)
    moving = (depth > 0) & (speed2 * dt**2 > (1e-9 * radius) ** 2)
    root = jnp.sqrt(jnp.where(moving, leaving**2 + speed2 * depth, 1))
    since_touch = (leaving + root) / jnp.where(moving, speed2, 1)
    since = jnp.where(moving & free & (since_touch <= dt), since_touch, dt / 2)

    normal = tuple(d - v * since for d, v in zip(offset, across, strict=True))
    hits = moving & (_dot(normal, across) < 0)
    kick = jnp.where(hits, -2 * _dot(normal, across), 0)
    kick /= jnp.where(hits, squared_length(normal), 1)
    back = tuple(kick * n * since for n in normal)

    # What rounding, or the start of the episode, has left inside the wall is put outside.
    offset = tuple(d + b for d, b in zip(offset, back, strict=True))
    inside = (squared_length(offset) > 0) & (squared_length(offset) < radius**2)
    out = jnp.where(inside, radius / jnp.sqrt(jnp.where(inside, squared_length(offset), 1)) - 1, 0)
    end = tuple(
        e + b + lax.stop_gradient(out * d) for e, b, d in zip(end, back, offset, strict=True)
    )
    return end, tuple(v + kick * n for v, n in zip(velocity, normal, strict=True))


def _dot(a: Pair, b: Pair) -> Array:
    return a[0] * b[0] + a[1] * b[1]
