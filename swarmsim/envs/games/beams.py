"""Acting on another agent. Agents have no heading, so a beam reaches the nearest one in range."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Int, PRNGKeyArray

from swarmsim.envs.games.board import marked
from swarmsim.envs.games.game import Game, Play
from swarmsim.missions import Annotation, Region
from swarmsim.world import World
from swarmsim.world.footprints import cell_distances
from swarmsim.world.lattice import N_ACTIONS, ActionId

ZAP = N_ACTIONS


def nearest_within(
    radius: int, world: World, eligible: Bool[ArrayLike, "*N"] = True
) -> Bool[Array, "N N"]:
    """Row i marks agent i's target, if it has one. A tie goes to the lowest index."""
    distance = cell_distances(world)
    in_range = (distance <= radius) & eligible & ~jnp.eye(world.n_agents, dtype=bool)
    nearest = jnp.where(in_range, distance, radius + 1).argmin(1, keepdims=True)
    return in_range & (jnp.arange(world.n_agents) == nearest)


def count_down(
    timer: Int[Array, " N"], restart: Bool[Array, " N"], length: int
) -> Int[Array, " N"]:
    return jnp.where(restart, length, jnp.maximum(timer - 1, 0))


class Zappers(NamedTuple):
    """How many more actions each agent cannot zap for, and how many it sits out in place."""

    cooling: Int[Array, " N"]
    out: Int[Array, " N"]

    @classmethod
    def fresh(cls, world: World) -> Self:
        return cls(*jnp.zeros((2, world.n_agents), jnp.int32))

    @property
    def ready(self) -> Bool[Array, " N"]:
        return (self.cooling == 0) & (self.out == 0)

    def fire(
        self, world: World, action: Int[Array, " N"], radius: int, cooldown: int, time_out: int
    ) -> tuple[Zappers, Bool[Array, " N"]]:
        """The zappers after this action, and who was hit. A shot that misses cools down too."""
        fired = (action == ZAP) & self.ready
        hit = (nearest_within(radius, world, self.out == 0) & fired[:, None]).any(0)
        cooling, out = (
            count_down(self.cooling, fired, cooldown),
            count_down(self.out, hit, time_out),
        )
        return Zappers(cooling, out), hit


class ZappingGame(Game):
    """A game whose board has `zappers`, which limit what the agents can do."""

    def steer(self, world: World, action: Array, mstate: Play, key: PRNGKeyArray) -> Array:
        return jnp.where(mstate.board.zappers.out > 0, ActionId.STAY, action)

    def action_mask(self, world: World, mask: Array, mstate: Play) -> Bool[Array, "N A"]:
        zappers = mstate.board.zappers
        mask &= (zappers.out == 0)[:, None] | (jnp.arange(mask.shape[1]) == ActionId.STAY)
        return mask.at[:, ZAP].set(zappers.ready)

    def observe(self, world: World, mstate: Play) -> tuple[Array, ...]:
        return (jnp.stack(mstate.board.zappers, 1) > 0,)

    def annotations(self, world: World, mstate: Play) -> tuple[Annotation, ...]:
        return (Region(marked(world, mstate.board.zappers.out > 0), "zapped"),)
