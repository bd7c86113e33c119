"""The maps that a team fills in as it moves: where it has stood, and what it has covered."""

from collections.abc import Collection
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from swarmsim import checks
from swarmsim.cell_sets import CellSet
from swarmsim.comms import GossipChannel
from swarmsim.parts import Part, switch, whole
from swarmsim.world import World


class Footprints(NamedTuple):
    """The free cells within a radius of each agent, as a small window on the map."""

    rows: Int[Array, "N h 1"]
    cols: Int[Array, "N 1 w"]
    inside: Bool[Array, "N h w"]

    @classmethod
    def of(cls, world: World, radius: int) -> Self:
        def window(center: Int[Array, "N 1"], size: int) -> tuple[Array, Array]:
            reach = min(radius, size)
            length = min(2 * reach + 1, size)
            index = (center - reach).clip(0, size - length) + jnp.arange(length)
            return index, abs(index - center) <= reach

        rows, near_row = window(world.body.position[:, :1], world.grid_h)
        cols, near_col = window(world.body.position[:, 1:], world.grid_w)
        rows, cols = rows[:, :, None], cols[:, None]
        return cls(rows, cols, near_row[:, :, None] & near_col[:, None] & ~world.wall[rows, cols])

    def holding(self, cells: Bool[Array, "H W"]) -> Float[Array, " N"]:
        """How many of `cells` lie in each footprint."""
        return (self.inside & cells[self.rows, self.cols]).sum((1, 2), jnp.float32)

    def add_to(self, cells: Array) -> Array:
        """A map of counts with 1 added for each footprint, or a mask with them all set."""
        at = cells.at[self.rows, self.cols]
        return at.max(self.inside) if cells.dtype == bool else at.add(self.inside)


class CellMaps(Part):
    """Keeps `world.explored` and `world.covered`, and runs the radio.

    An agent covers the free cells within `cover_r`. It also tells the radio of the walls within
    `wall_sense_r`, or, if `sense_free`, of every cell there.
    """

    cover_r: int = whole("cover_r", 0)
    wall_sense_r: int = whole("wall_sense_r", 0)
    sense_free: bool = switch("sense_free", False)

    def __check_init__(self) -> None:
        if self.sense_free and not self.wall_sense_r:
            checks.warn("sense_free does nothing at wall_sense_r=0; give it a radius of 1 or more")

    def start(self, world: World, requires: Collection[str], radio: Any) -> World:
        """`world` with maps that hold only where its agents now stand, and nothing yet sent."""
        n = world.n_agents
        blank = world.replace(
            explored=jnp.zeros(world.wall.shape, jnp.int32),
            covered=jnp.zeros_like(world.wall),
            seen=self._footprints(world) if "seen_by" in requires else None,
            comm_graph=jnp.zeros((n, n), bool) if "comm_graph" in requires else None,
        )
        world = self._mark(blank)
        if radio is None:
            return world
        return world.replace(channel=radio.init(world, self._outbox(world, radio)))

    def update(self, world: World, radio: Any, key: PRNGKeyArray) -> World:
        """`world` after one more visit by each agent, and one round of the radio."""
        world = self._mark(world)
        if radio is not None:
            _, state, edges = radio.deliver(world, self._outbox(world, radio), world.channel, key)
            return world.replace(channel=state, comm_graph=jnp.asarray(edges, bool))
        if world.comm_graph is not None:
            return world.replace(comm_graph=jnp.eye(world.n_agents, dtype=bool))
        return world

    def _mark(self, world: World) -> World:
        row, col = world.body.position.T
        return world.replace(
            explored=world.explored.at[row, col].add(1),
            covered=Footprints.of(world, self.cover_r).add_to(world.covered),
            seen=None if world.seen is None else world.seen | self._footprints(world),
        )

    def _outbox(self, world: World, radio: Any) -> CellSet | Bool[Array, "N H W"]:
        """What each agent has to tell: packed for the built-in channel, plain for any other."""
        outbox = world.seen
        if self.wall_sense_r:
            near = CellSet.around(world.body.position, self.wall_sense_r, world.wall.shape)
            outbox |= near if self.sense_free else near & CellSet.of(world.wall)
        return outbox if type(radio) is GossipChannel else outbox.mask

    def _footprints(self, world: World) -> CellSet:
        near = CellSet.around(world.body.position, self.cover_r, world.wall.shape)
        return near - CellSet.of(world.wall)


def coverage_fraction(covered: Bool[Array, "*n H W"]) -> Float[Array, "*n"]:
    """The covered share of all cells, walls included."""
    return covered.sum((-2, -1)).astype(jnp.float32) / (covered.shape[-2] * covered.shape[-1])


def free_coverage(world: World) -> Float[Array, ""]:
    """The covered share of the free cells."""
    covered, free = (cells.sum((-2, -1)) for cells in (world.covered, ~world.wall))
    return covered.astype(jnp.float32) / free.astype(jnp.float32)
