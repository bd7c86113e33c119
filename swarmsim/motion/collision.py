"""Who gets a contested cell. A rule offers `resolve(old, proposed) -> (positions, blocked)`."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from swarmsim.parts import Part

Cells = Int[Array, "N 2"]
FEW_CELLS = 256  # up to here, comparing every pair beats sorting


class NoCollision(Part):
    """Agents may share a cell."""

    def resolve(self, old: Cells, proposed: Cells) -> tuple[Cells, Bool[Array, " N"]]:
        return proposed, jnp.zeros(len(old), bool)


class SequentialClaim(Part):
    """Agents move in index order. One whose target is then taken stays, and is blocked."""

    def resolve(self, old: Cells, proposed: Cells) -> tuple[Cells, Bool[Array, " N"]]:
        here, there = _labels(jnp.concatenate([old, proposed])).reshape(2, -1)

        def move(occupants: Array, agent: tuple[Array, Array]) -> tuple[Array, Array]:
            here, there = agent
            blocked = occupants[there] > (here == there)
            ends = jnp.stack([here, jnp.where(blocked, here, there)])
            return occupants.at[ends].add(jnp.array([-1, 1], jnp.int32)), blocked

        occupants = jnp.zeros(2 * len(old), jnp.int32).at[here].add(1)
        _, blocked = jax.lax.scan(move, occupants, (here, there))
        return jnp.where(blocked[:, None], old, proposed), blocked


def _labels(cells: Int[Array, "n 2"]) -> Int[Array, " n"]:
    """A number below n for each cell, equal where the cells are: how many come before it."""
    keys = cells[:, 0] * (cells[:, 1].max() + 1) + cells[:, 1]
    if len(keys) <= FEW_CELLS:
        return (keys < keys[:, None]).sum(1)
    return jnp.searchsorted(jnp.sort(keys), keys)
