"""Azimuth-binned LiDAR: for each agent and each bin of bearings, the nearest return.

Bin k holds the bearings in [-π + 2πk/R, -π + 2π(k+1)/R). Arrays are (rays, agents).
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from swarmsim.checks import Coefficient
from swarmsim.nearby import Points, fold_nearby, fold_rows, squared_length
from swarmsim.parts import Part, coefficient, whole
from swarmsim.world import World

MAX_RAYS = 4096
NO_PEER = 1e7  # far enough to claim nothing, near enough to square twice


class Scan(NamedTuple):
    """Distances to the nearest return in each bin. An empty bin reads `range`."""

    objectives: Float[Array, "rays N"]
    peers: Float[Array, "rays N"]
    """Peers and walls."""
    is_peer: Bool[Array, "rays N"]
    radius: Float[Array, " N"]
    range: Float[Array, ""]

    def over_peers(
        self, value: Callable[[Array], Array], combine: Callable[..., Array], start: float
    ) -> Float[Array, "rays N"]:
        """For each objective bin, combine `value(gap²)` over the peer bins.

        The gap between an objective and a peer is estimated from the centres of their bins.
        """
        rays = len(self.peers)
        peers = jnp.where(self.is_peer, self.peers, NO_PEER)
        # Written with the half angle, the law of cosines does not cancel in float32.
        turn = np.subtract.outer(np.arange(rays), np.arange(rays)) * np.pi / rays
        spread = jnp.asarray(4 * np.sin(turn[..., None]) ** 2, peers.dtype)

        def step(result: Array, row: tuple[Array, Array]) -> tuple[Array, None]:
            peer, spread = row
            gap2 = (self.objectives - peer) ** 2 + self.objectives * peer * spread
            return combine(result, value(gap2)), None

        return lax.scan(step, jnp.full_like(peers, start), (peers, spread), unroll=min(rays, 12))[0]

    def occupied(self) -> Bool[Array, "rays N"]:
        """The objectives within half the range that a peer seems to cover, but I do not."""
        claimed = self.over_peers(lambda gap2: gap2, jnp.minimum, jnp.inf) <= self.radius**2
        return claimed & (self.radius < self.objectives) & (self.objectives < self.range / 2)


class Lidar(Part):
    range: Coefficient = coefficient("lidar_range", 16.0, above=0, at_most=1e5)
    rays: int = whole("n_lidar_rays", 12, at_least=1, at_most=MAX_RAYS)

    def scan(self, world: World) -> Scan:
        agents = Points.of(world.body.center[:, : world.n_axes])
        objectives = Points.of(world.objectives[:, : world.n_axes])
        reach = jnp.asarray(self.range, world.bounds.dtype)
        to_objectives = nearest_returns(agents, objectives, reach, self.rays, skip_self=False)
        to_peers = nearest_returns(agents, agents, reach, self.rays, skip_self=True)
        to_walls = _boundary_returns(agents, world.bounds, reach, self.rays)
        is_peer = (to_peers < reach) & (to_peers <= to_walls)
        return Scan(
            to_objectives, jnp.minimum(to_peers, to_walls), is_peer, world.body.radius, reach
        )


def bearing_bin(dx: Array, dy: Array, rays: int) -> Int[Array, "..."]:
    """The bin of the bearing (dx, dy), exact on the axes and diagonals, and without `atan2`."""
    edges = np.arange(1, rays) * 2 * np.pi / rays - np.pi
    cos, sin = np.cos(edges).round(12), np.sin(edges).round(12)
    turn = _diamond_angle(dx, dy, jnp)
    passed = [turn >= edge for edge in _diamond_angle(cos, sin, np).round(10).tolist()]
    return sum((edge.astype("int32") for edge in passed), jnp.zeros(turn.shape, "int32"))


def _diamond_angle(dx: Any, dy: Any, xp: ModuleType) -> Any:
    """Grows from 0 to 4 as the bearing goes from -π to π. No bearing at all counts as 0 rad."""
    size = abs(dx) + abs(dy)
    east = xp.where(size > 0, dx / xp.where(size > 0, size, 1), 1)
    return xp.where((dy < 0) | (dy == 0) & (dx < 0), 1 + east, 3 - east)


def keep_nearer(nearest: Float[Array, "rays n"], bin: Array | int, distance: Array) -> Array:
    """`nearest` with one more return for each agent."""
    candidate = jnp.where(bin == np.arange(len(nearest), dtype="int32")[:, None], distance, jnp.inf)
    return jnp.where(candidate < nearest, candidate, nearest)


def nearest_returns(
    agents: Points, targets: Points, reach: Float[Array, ""], rays: int, *, skip_self: bool
) -> Float[Array, "rays N"]:
    """The distance to the nearest target in each bin, or `reach`."""

    def visit(nearest: Array, agents: Points, targets: Points) -> Array:
        offsets = agents.offsets_to(targets)
        distance2 = squared_length(offsets)
        if skip_self:
            distance2 = jnp.where(agents.ids == targets.ids, jnp.inf, distance2)
        return fold_rows(keep_nearer, nearest, bearing_bin(offsets[0], offsets[1], rays), distance2)

    nothing = jnp.full((rays, len(agents.ids)), jnp.inf, reach.dtype)
    return root(fold_nearby(visit, nothing, agents, targets, reach), reach)


def root(distance2: Array, reach: Array) -> Array:
    """The square root, capped at `reach`, with a finite gradient at 0."""
    inside = (distance2 > 0) & (distance2 < reach**2)
    return jnp.where(inside, jnp.sqrt(jnp.where(inside, distance2, 1)), reach * (distance2 > 0))


def _boundary_returns(
    agents: Points, bounds: Float[Array, "2 2"], reach: Array, rays: int
) -> Float[Array, "rays N"]:
    (x, y, *_), ((west, south), (east, north)) = agents.coords, bounds
    nearest = jnp.full((rays, len(x)), reach)
    for quarter, distance in enumerate((x - west, y - south, east - x, north - y)):
        nearest = keep_nearer(nearest, quarter * rays // 4, abs(distance))
    return nearest
