"""Who is in radio range of whom.

A topology offers `adjacency(world)`, and may offer `hearing(world, senders)` as a cheaper way to
follow its links.
"""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, PRNGKeyArray

from swarmsim.base.checks import Coefficient
from swarmsim.base.parts import Part, coefficient, option, switch
from swarmsim.kernels.cell_sets import WORD, pack, unpack
from swarmsim.kernels.fences import computed_once
from swarmsim.kernels.nearby import FAR, Points, squared_length
from swarmsim.kernels.touching import touching
from swarmsim.world import World, in_sight
from swarmsim.world.lattice import separations
from swarmsim.world.state import by_agent


class DiskTopology(Part):
    """Links the agents within `radius` cells of each other. Walls do not block it."""

    radius: Coefficient = coefficient("radius", at_least=0)
    metric: str = option("metric", ("chebyshev", "euclidean"))

    requires: ClassVar = ("position",)

    def adjacency(self, world: World) -> Bool[Array, "N N"]:
        cells = world.body.position
        if self.metric == "chebyshev":
            return separations(cells) <= self.radius
        rows, cols = ((axis[:, None] - axis).astype(jnp.float32) for axis in cells.T)
        return jnp.sqrt(rows**2 + cols**2) <= self.radius


class RangeTopology(Part):
    """Links the agents whose centres are within `range` length units. It needs no cells."""

    range: Coefficient = coefficient("range", at_least=0)
    through_walls: bool = switch("through_walls", True)
    """If False, a link also needs a clear line between the centres."""

    def adjacency(self, world: World) -> Bool[Array, "N N"]:
        center = world.body.center[:, : world.n_axes]
        axes = computed_once(center.T)  # or each pair would be read with a stride
        near = squared_length([axis[:, None] - axis for axis in axes]) <= self.range**2
        if self.through_walls:
            return near
        clear = in_sight(world, center[:, None, :2], center[:, :2])
        return near & clear & clear.T

    def hearing(self, world: World, senders: Bool[Array, " N"]) -> Bool[Array, " N"]:
        """Who is linked to one of `senders`, found if possible without a table of all pairs."""
        if world.has_walls and not self.through_walls:
            return (self.adjacency(world) & senders).any(1)
        center = jax.lax.stop_gradient(world.body.center[:, : world.n_axes])
        return touching(Points.of(center), Points.of(by_agent(senders, center, FAR), self.range))


def links(topology: Any, world: World) -> Bool[Array, "N N"]:
    """The topology's links between live agents."""
    return among_the_living(topology.adjacency(world), world)


def among_the_living(edges: Bool[Array, "N N"], world: World) -> Bool[Array, "N N"]:
    if not world.can_lose_agents:
        return edges
    return edges & (world.alive & world.alive[:, None] | jnp.eye(world.n_agents, dtype=bool))


def surviving(
    edges: Bool[Array, "N N"], dropout: Coefficient, key: PRNGKeyArray
) -> Bool[Array, "N N"]:
    """`edges`, each lost in both directions with probability `dropout`. All hear themselves."""

    def drop() -> Array:
        lost = jnp.triu(jax.random.uniform(key, edges.shape) < dropout)
        return edges & ~(lost | lost.T)

    return jax.lax.cond(dropout > 0, drop, lambda: edges) | jnp.eye(len(edges), dtype=bool)


def connected(topology: Any, world: World) -> Bool[Array, ""]:
    """Whether a message from one live agent would reach them all."""

    def hearing(senders: Array) -> Array:
        if hasattr(topology, "hearing"):
            return topology.hearing(world, senders)
        return (topology.adjacency(world) & senders).any(1)

    def hop(found: tuple[Array, Array]) -> tuple[Array, Array]:
        _, reached = found
        return reached, reached | hearing(reached) & alive

    def spreading(found: tuple[Array, Array]) -> Array:
        before, reached = found
        return (before != reached).any() & (reached != alive).any()

    alive = world.alive
    first = alive & (jnp.arange(world.n_agents) == alive.argmax())
    return (jax.lax.while_loop(spreading, hop, (~first, first))[1] == alive).all()


def closure(links: Bool[Array, "N N"]) -> Bool[Array, "N N"]:
    """Who reaches whom in any number of hops, or none: Warshall's algorithm on packed rows."""
    n = len(links)

    def through(k: Array, rows: Array) -> Array:
        reaches_k = (rows[:, k // WORD] >> (k % WORD).astype(jnp.uint32)) & 1
        return rows | reaches_k[:, None] * rows[k]

    return unpack(jax.lax.fori_loop(0, n, through, pack(links | jnp.eye(n, dtype=bool))), n)
