"""Azimuth-binned LiDAR: for each agent and each bin of bearings, the nearest return.

Arrays are (rays, agents), which keeps the agents along the axis that XLA vectorises.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from swarmsim.base.checks import Coefficient
from swarmsim.base.parts import coefficient, whole
from swarmsim.kernels.nearby import Points, Search, fold_rows, lesser, searching, squared_length
from swarmsim.sensors.bins import bearing_bin, keep_nearer
from swarmsim.sensors.sensor import Sensor
from swarmsim.sensors.targets import Facing, Targets, corrupt_ranges, in_own_frame, in_view
from swarmsim.sensors.walls import Heading, add_boundary, to_wall_cells
from swarmsim.world import World
from swarmsim.world.walls import Obstacles

MAX_RAYS, MAX_RANGE = 4096, 1e5
UNROLLED_BINS = 16
NO_PEER = 1e7  # far enough to claim nothing, near enough to square twice


class Scan(NamedTuple):
    """Distances to the nearest return in each bin. An empty bin reads `range`."""

    objectives: Float[Array, "rays N"]
    """Objectives that no wall hides."""
    peers: Float[Array, "rays N"]
    """Peers and walls."""
    is_peer: Bool[Array, "rays N"]
    """Which of `peers` are not walls."""
    occupied: Bool[Array, "rays N"]
    """The objectives within half the range that a peer seems to cover, but I do not."""
    radius: Float[Array, " N"]
    """Of each agent."""
    range: Float[Array, ""]
    """The LiDAR's range."""
    objects: Float[Array, "rays N"] | None = None
    """Passive objects that no wall hides, in a world that has any."""

    def over_peers(
        self, value: Callable[[Array], Array], combine: Callable[..., Array], start: float
    ) -> Float[Array, "rays N"]:
        """For each objective bin, combine `value(gap²)` over the peer bins.

        The gap between an objective and a peer is estimated from the centres of their bins.
        """
        rays = len(self.peers)
        peers = jnp.where(self.is_peer, self.peers, NO_PEER)
        # Written with the half angle, the law of cosines does not cancel in float32.
        turns = np.arange(-rays, rays) * np.pi / rays
        spreads = jnp.asarray(4 * np.sin(turns[:, None]) ** 2, peers.dtype)

        def step(k: Any, result: Array) -> Array:
            peer, spread = peers[k], lax.dynamic_slice_in_dim(spreads, rays - k, rays)
            gap2 = (self.objectives - peer) ** 2 + self.objectives * peer * spread
            return combine(result, value(gap2))

        first = jnp.full_like(peers, start)
        if rays > UNROLLED_BINS:
            return lax.fori_loop(0, rays, step, first)
        return reduce(lambda result, k: step(k, result), range(rays), first)

    def judged(self) -> Scan:
        """This scan, with `occupied` as its own ranges have it."""
        in_question = (self.radius < self.objectives) & (self.objectives < self.range / 2)
        nearest_claim = self.over_peers(lambda gap2: gap2, lesser, jnp.inf)
        return self._replace(occupied=in_question & (nearest_claim <= self.radius**2))


class Lidar(Sensor):
    """The nearest objective, peer or wall, and object in each of `rays` bins of bearings.

    Walls block sight. The bins turn with a body that has a heading.
    """

    range: Coefficient = coefficient("lidar_range", 16.0, above=0, at_most=MAX_RANGE)
    """In length units, between centres."""
    rays: int = whole("n_lidar_rays", 12, at_least=1, at_most=MAX_RAYS)
    """How many bins there are. The first starts straight behind, and they go anticlockwise."""

    provides: ClassVar[str] = "scan"

    def sense(self, world: World, key: PRNGKeyArray) -> Scan:
        return self.scan(world)

    def scan(self, world: World) -> Scan:
        """What every agent sees, with no noise."""
        targets, heading = Targets.of(world, world.n_axes), world.body.heading
        reach = jnp.asarray(self.range, world.bounds.dtype)
        nothing = jnp.full((self.rays, world.n_agents), jnp.inf, reach.dtype)
        x, y, *_ = targets.agents.coords
        to_sides = add_boundary(nothing, x, y, heading, world.bounds)
        scan = searching(_scan, world.n_agents, targets.most)
        return scan(targets, heading, to_sides, Obstacles.of(world), reach)

    def corrupt(
        self, reading: Scan, noise: Coefficient, dropout: Coefficient, key: PRNGKeyArray
    ) -> Scan:
        """The scan with noisy and lost returns. Occupancy is judged from what is left."""

        def spoil(ranges: Array, key: PRNGKeyArray) -> Array:
            return corrupt_ranges(ranges, reading.range, noise, dropout, key)

        keys = jax.random.split(key, 3)
        peers = spoil(reading.peers, keys[0])
        return reading._replace(
            peers=peers,
            is_peer=reading.is_peer & (peers < reading.range),
            objectives=spoil(reading.objectives, keys[1]),
            objects=None if reading.objects is None else spoil(reading.objects, keys[2]),
        ).judged()


def _scan(
    search: Search,
    targets: Targets,
    heading: Heading,
    to_walls: Array,
    obstacles: Obstacles | None,
    reach: Array,
) -> Scan:
    agents, nothing = targets.agents, jnp.full_like(to_walls, jnp.inf)
    if obstacles is not None:
        find = search.kernel(partial(to_wall_cells, len(to_walls)))
        to_walls = lesser(find(*agents.coords[:2], heading, obstacles, reach), to_walls)

    def nearest(points: Points, skip_self: bool, walls: Obstacles | None) -> Array:
        start = nothing, Facing.of(heading)
        return search(agents, points, reach).fold(partial(_see, skip_self, walls, reach), start)[0]

    # A wall on the way to a peer is nearer in the same bin, so it needs no test of its own.
    to_peers = nearest(targets.peers or agents, True, None)
    to_objectives = nearest(targets.objectives, False, obstacles)
    to_objects = None if targets.objects is None else nearest(targets.objects, False, obstacles)
    read = search.kernel(read_scan)
    return read(to_objectives, to_peers, to_walls, agents.radius, reach, to_objects)


def read_scan(
    to_objectives: Array,
    to_peers: Array,
    to_walls: Array,
    radius: Array,
    reach: Array,
    to_objects: Array | None = None,
) -> Scan:
    """The scan, from squared distances."""
    is_peer = (to_peers < reach**2) & (to_peers <= to_walls)
    return Scan(
        objectives=capped_root(to_objectives, reach),
        peers=capped_root(jnp.minimum(to_peers, to_walls), reach),
        is_peer=is_peer,
        occupied=is_peer,
        radius=radius,
        range=reach,
        objects=None if to_objects is None else capped_root(to_objects, reach),
    ).judged()


def _see(
    skip_self: bool,
    obstacles: Obstacles | None,
    reach: Array,
    state: tuple[Array, Facing | None],
    agents: Points,
    targets: Points,
) -> tuple[Array, Facing | None]:
    (nearest2, facing), offsets = state, agents.offsets_to(targets)
    distance2 = squared_length(offsets)
    if skip_self:
        distance2 = jnp.where(agents.ids == targets.ids, jnp.inf, distance2)
    bins = bearing_bin(*in_own_frame(facing, *offsets[:2]), len(nearest2))
    if obstacles is not None:
        distance2 = in_view(obstacles, agents, targets, distance2, reach, bins)
    return fold_rows(keep_nearer, nearest2, bins, distance2), facing


def capped_root(distance2: Array, reach: Array) -> Array:
    """The square root, capped at `reach`, with a finite gradient at 0."""
    inside = (distance2 > 0) & (distance2 < reach**2)
    return jnp.where(inside, jnp.sqrt(jnp.where(inside, distance2, 1)), reach * (distance2 > 0))
