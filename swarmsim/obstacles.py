"""Wall cells as solid squares, for the physics and the LiDAR alike."""

from typing import NamedTuple

import jax.numpy as jnp
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Bool, Float, Int

from swarmsim.nearby import take
from swarmsim.world import World


class Obstacles(NamedTuple):
    """A map of wall cells, indexed from the south-west so that indices grow with x and y."""

    maps: Bool[Array, "maps H W"]
    which: Int[Array, ""]
    cell_size: Float[Array, ""]
    corner: Float[Array, " 2"]

    @classmethod
    def of(cls, world: World) -> "Obstacles | None":
        if not getattr(world, "has_walls", False):
            return None
        size, west, north = (
            jnp.asarray(value, world.bounds.dtype)
            for value in (world.lattice.cell_size, world.lattice.west, world.lattice.north)
        )
        corner = jnp.stack([west, north - world.grid_h * size])
        return cls(*_shared(world.wall[None], jnp.int32(0)), size, corner)

    @property
    def counts(self) -> tuple[int, int]:
        """Cells along x and y."""
        return self.maps.shape[2], self.maps.shape[1]

    def is_wall(self, i: Int[Array, "*n"], j: Int[Array, "*n"]) -> Bool[Array, "*n"]:
        """Whether cell i along x and j along y is a wall. Off the map there is none."""
        columns, rows = self.counts
        on_map = (i >= 0) & (i < columns) & (j >= 0) & (j < rows)
        flat = (self.which * rows + rows - 1 - j) * columns + i
        return on_map & take(self.maps.ravel(), jnp.where(on_map, flat, 0))


@custom_vmap
def _shared(maps: Bool[Array, "maps H W"], which: Int[Array, ""]) -> tuple[Array, Array]:
    """Under `vmap`, one stack of all maps and an index each, so that no loop copies a map."""
    return maps, which


@_shared.def_vmap
def _stack_maps(n: int, batched: list[bool], maps: Array, which: Array) -> tuple[tuple, tuple]:
    which = jnp.broadcast_to(which, n)
    if batched[0]:
        which += maps.shape[1] * jnp.arange(n, dtype="int32")
        maps = maps.reshape(-1, *maps.shape[2:])
    maps, first = _shared(maps, jnp.int32(0))
    return (maps, which + first), (False, True)
