"""The k nearest peers, objectives and objects of each agent, at a cost that is linear in N."""

from functools import partial
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from swarmsim.base.checks import Coefficient
from swarmsim.base.parts import coefficient, switch, whole
from swarmsim.kernels.listing import END
from swarmsim.kernels.nearby import (
    NOBODY,
    Points,
    Search,
    lesser,
    reduce_rows,
    searching,
    squared_length,
    take,
)
from swarmsim.sensors.lidar import MAX_RANGE
from swarmsim.sensors.sensor import Sensor
from swarmsim.sensors.targets import Facing, Targets, corrupt_ranges, in_own_frame
from swarmsim.world import World
from swarmsim.world.walls import Obstacles

MAX_NEIGHBORS = 1024


class Graph(NamedTuple):
    """Directed edges from what is sensed to who senses it. Those outside `mask` are padding."""

    senders: Int[Array, " E"]
    """The index of what is sensed, or 0 for padding."""
    receivers: Int[Array, " E"]
    """The index of the agent, in rising order."""
    edges: Float[Array, "E 4"]
    """The offset and the relative velocity, in the receiver's frame."""
    mask: Bool[Array, " E"]
    """Which edges are real."""


class Nearest(NamedTuple):
    """Things of one kind, nearest first, in each agent's own frame. An empty place holds zeros."""

    ids: Int[Array, "N k"]
    """Their indices, and -1 in an empty place."""
    offsets: Float[Array, "N k 2"]
    """From my centre to theirs."""
    velocities: Float[Array, "N k 2"]
    """Theirs less mine. Objectives count as still."""

    @property
    def mask(self) -> Bool[Array, "N k"]:
        """Which places are filled."""
        return self.ids != NOBODY

    @property
    def graph(self) -> Graph:
        """The same as N·k edges, for a graph network."""
        n, k = self.ids.shape
        edges = jnp.concatenate([self.offsets, self.velocities], -1).reshape(n * k, 4)
        receivers = jnp.arange(n * k, dtype="int32") // k
        return Graph(self.ids.clip(0).ravel(), receivers, edges, self.mask.ravel())

    def only(self, kept: Bool[Array, "N k"]) -> Nearest:
        """These, with the places outside `kept` emptied."""
        vectors = (jnp.where(kept[..., None], vector, 0) for vector in self[1:])
        return Nearest(jnp.where(kept, self.ids, NOBODY), *vectors)


class Neighborhood(NamedTuple):
    """What `Neighbors` reads."""

    peers: Nearest
    """Other agents, failed ones too."""
    objectives: Nearest
    """Objectives, covered or not."""
    objects: Nearest | None
    """Passive objects, in a world that has any."""
    range: Float[Array, ""]
    """The sensor's range."""


class Neighbors(Sensor):
    """The `k` nearest things of each kind within `range`, measured in the plane."""

    k: int = whole("k", 6, at_least=1, at_most=MAX_NEIGHBORS)
    """How many places there are for each kind."""
    range: Coefficient = coefficient("range", 16.0, above=0, at_most=MAX_RANGE)
    """In length units, between centres."""
    through_walls: bool = switch("through_walls", False)
    """Whether what is behind a wall is sensed too."""

    provides: ClassVar[str] = "neighbors"

    @property
    def bytes_per_agent(self) -> int:
        return 100 * self.k

    def sense(self, world: World, key: PRNGKeyArray) -> Neighborhood:
        body, targets = world.body, Targets.of(world, 2)
        reach = jnp.asarray(self.range, world.bounds.dtype)
        obstacles = None if self.through_walls else Obstacles.of(world)
        find = searching(partial(_find, self.k), world.n_agents, targets.most)
        peers, objectives, objects = find(*lax.stop_gradient((targets, obstacles, reach)))

        def relative(ids: Int[Array, "k N"], theirs: Array, mine: Array) -> Float[Array, "N k 2"]:
            padded = jnp.pad(theirs[:, :2], ((0, 1), (0, 0)))  # for NOBODY, even with no others
            dx, dy = jnp.moveaxis(padded[ids] - mine[:, :2], -1, 0)
            return jnp.stack(in_own_frame(Facing.of(body.heading), dx, dy)).T

        def nearest(ids: Int[Array, "k N"], center: Array, velocity: Array) -> Nearest:
            vectors = relative(ids, center, body.center), relative(ids, velocity, body.velocity)
            return Nearest(ids.T, *vectors).only(ids.T != NOBODY)

        things = world.objects
        return Neighborhood(
            nearest(peers, body.center, body.velocity),
            nearest(objectives, world.objectives, jnp.zeros_like(world.objectives)),
            None if things is None else nearest(objects, things.center, things.velocity),
            reach,
        )

    def corrupt(
        self, reading: Neighborhood, noise: Coefficient, dropout: Coefficient, key: PRNGKeyArray
    ) -> Neighborhood:
        def spoil(found: Nearest, key: PRNGKeyArray) -> Nearest:
            true = jnp.sqrt((found.offsets**2).sum(-1) + 1e-20)
            ranges = corrupt_ranges(true, reading.range, noise, dropout, key)
            moved = found._replace(offsets=found.offsets * (ranges / true)[..., None])
            return moved.only(found.mask & (ranges < reading.range))

        keys = jax.random.split(key, 3)
        return reading._replace(
            peers=spoil(reading.peers, keys[0]),
            objectives=spoil(reading.objectives, keys[1]),
            objects=reading.objects and spoil(reading.objects, keys[2]),
        )


def _find(
    k: int, search: Search, targets: Targets, obstacles: Obstacles | None, reach: Array
) -> tuple:
    agents, shape = targets.agents, (k, len(targets.agents.ids))

    def ids_of(others: Points, skip_self: bool = False) -> Int[Array, "k N"]:
        empty = jnp.full(shape, reach**2), jnp.full(shape, NOBODY, "int32")
        visit = partial(_keep_nearest, skip_self, obstacles, others)
        return search(agents, others, reach).fold(visit, empty)[1]

    peers = ids_of(targets.peers or agents, skip_self=True)
    return peers, ids_of(targets.objectives), targets.objects and ids_of(targets.objects)


def _keep_nearest(
    skip_self: bool,
    obstacles: Obstacles | None,
    everyone: Points,
    best: tuple,
    agents: Points,
    chunk: Points,
) -> tuple:
    """Offer each agent the chunk's things, nearest first, until no agent has room for its next."""
    distance2 = squared_length(agents.offsets_to(chunk))
    distance2 = jnp.where(skip_self & (agents.ids == chunk.ids), jnp.inf, distance2)

    def nearest(distance2: Array) -> tuple[Array, Array]:
        least = reduce_rows(lesser, distance2)
        return least, reduce_rows(jnp.minimum, jnp.where(distance2 == least, chunk.ids, END))

    def wanted(state: tuple) -> Bool[Array, " n"]:
        best, _, offered = state
        return _is_ahead(offered, (best[0][-1], best[1][-1]))

    def offer(state: tuple) -> tuple:
        best, distance2, (least, ids) = state
        if obstacles is not None:
            asked, (x, y) = wanted(state), agents.coords
            their_x, their_y = (take(axis, jnp.where(asked, ids, 0)) for axis in everyone.coords)
            hidden = obstacles.between(x, y, their_x - x, their_y - y, asked)
            least = jnp.where(hidden, jnp.inf, least)
        distance2 = jnp.where(chunk.ids == ids, jnp.inf, distance2)
        return _insert(best, least, ids), distance2, nearest(distance2)

    start = best, distance2, nearest(distance2)
    return lax.while_loop(lambda state: wanted(state).any(), offer, start)[0]


def _is_ahead(new: tuple, held: tuple) -> Array:
    """Compares (distance, index). A tie goes to the lower index."""
    return (new[0] < held[0]) | (new[0] == held[0]) & (new[1] < held[1])


def _insert(best: tuple, distance2: Array, ids: Array) -> tuple:
    """Sorted (k, n) distances and indices, with one more candidate."""
    offered = distance2, ids
    before = tuple(jnp.concatenate([jnp.full_like(rows[:1], -1), rows[:-1]]) for rows in best)
    pushes, fits = _is_ahead(offered, before), _is_ahead(offered, best)
    return tuple(
        jnp.where(pushes, pushed, jnp.where(fits, new, held))
        for pushed, new, held in zip(before, offered, best, strict=True)
    )
