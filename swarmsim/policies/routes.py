"""The length of the way from anywhere to each objective, round the walls.

The map is cut into square blocks of about a body's size. Each has one node, at its roomiest cell,
and is linked to the eight around it wherever a body can pass.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from swarmsim.base import memory
from swarmsim.world import World, in_sight
from swarmsim.world.floor import Floor
from swarmsim.world.starts import clearance, fitting, shifted

AROUND = np.array([(row, col) for row in (-1, 0, 1) for col in (-1, 0, 1)], np.int32)
ROOMY = 2.0  # in radii: a way with less clearance than this counts as longer
SQUEEZE = 1.0  # by this share, where a body barely fits
ONWARD = 0.95  # of the way to a first node: of two on one path, the farther is chosen
COPIES = 4  # of the table of lengths, while it is computed


class Routes(NamedTuple):
    """The nodes, with a closed ring of them all round, and their distances from each objective."""

    nodes: Float[Array, "h w 2"]
    links: Float[Array, "h w 9"]
    """The length of the step to each of `AROUND`, which is infinite if a body cannot take it."""
    lengths: Float[Array, "h w M"]
    goals: Float[Array, "M 2"]
    """Where the objectives were."""

    @classmethod
    def unplanned(cls, world: World, floor: Floor) -> Routes:
        """Routes that are out of date, whatever the objectives."""
        h, w = (side + 2 for side in floor.blocks)
        m, dtype = len(world.objectives), world.bounds.dtype
        sizes = {"path lengths": COPIES * dtype.itemsize * h * w * m}
        memory.check_fits("the scripted policy", sizes, "use fewer objectives or a coarser map")
        shapes = (h, w, 2), (h, w, 9), (h, w, m), (m, 2)
        return cls(*(jnp.full(shape, jnp.inf, dtype) for shape in shapes))

    @classmethod
    def plan(cls, world: World, floor: Floor) -> Routes:
        """The routes for the team's widest body."""
        goals = world.objectives[:, :2]
        blank = cls.unplanned(world, floor)
        routes = cls(*_graph(world, floor), blank.lengths, goals)
        row, col, gap = routes._near(world, floor, goals)
        lengths = blank.lengths.at[row, col, jnp.arange(len(goals))[:, None]].min(gap)
        return routes._replace(lengths=_spread(lengths, routes.links))

    def is_stale(self, world: World, floor: Floor) -> Bool[Array, ""]:
        """Whether an episode has begun, or an objective has moved by half a block."""
        moved = abs(world.objectives[:, :2] - self.goals).max()
        return (world.step_count == 0) | (moved > floor.stride * world.lattice.cell_size / 2)

    def _near(self, world: World, floor: Floor, points: Float[Array, "n 2"]) -> tuple[Array, ...]:
        """The nine nodes round each point, and how far they are; infinitely, if they are shut."""
        block = floor.block_of(world.lattice.cells(points)) + 1
        row, col = jnp.moveaxis(block[:, None] + AROUND, -1, 0)
        nodes = self.nodes[row, col]
        usable = jnp.isfinite(self.links[row, col]).any(-1) & in_sight(
            world, points[:, None], nodes
        )
        gap = jnp.linalg.norm(nodes - points[:, None], axis=-1)
        return row, col, jnp.where(usable, gap, jnp.inf)

    def distances(self, world: World, floor: Floor) -> Float[Array, "N M"]:
        """From each agent to each objective, and infinite where there is no way."""
        here = world.body.center[:, :2]
        row, col, gap = self._near(world, floor, here)
        by_nodes = (gap[..., None] + self.lengths[row, col]).min(1)
        straight = jnp.linalg.norm(world.objectives[:, :2] - here[:, None], axis=-1)
        # Nodes lie off the straight line, which matters on the last stretch.
        return jnp.maximum(straight, by_nodes - (floor.stride - 1) * world.lattice.cell_size)

    def ahead(
        self, world: World, floor: Floor, mine: Int[Array, " N"], count: int
    ) -> Float[Array, "count N 2"]:
        """The next `count` points on each agent's way, the last of which may be its objective."""
        everyone, goal = jnp.arange(world.n_agents), world.objectives[mine, :2]
        row, col, gap = self._near(world, floor, world.body.center[:, :2])
        first = (ONWARD * gap + self.lengths[row, col, mine[:, None]]).argmin(1)

        def step(block: Int[Array, "N 2"], _: None) -> tuple[Array, Array]:
            (row, col), around = block.T, block[:, None] + AROUND
            beyond = self.lengths[around[..., 0], around[..., 1], mine[:, None]]
            best = (self.links[row, col] + beyond).argmin(1)
            goes_on = (beyond[everyone, best] < self.lengths[row, col, mine])[:, None]
            point = jnp.where(goes_on, self.nodes[row, col], goal)
            return jnp.where(goes_on, around[everyone, best], block), point

        start = jnp.stack([row[everyone, first], col[everyone, first]], 1)
        return lax.scan(step, start, length=count)[1]


def _graph(world: World, floor: Floor) -> tuple[Float[Array, "h w 2"], Float[Array, "h w 9"]]:
    size, stride = world.lattice.cell_size, floor.stride
    radius = world.body.radius.max() / size
    room = floor.in_blocks(clearance(floor.cropped(world.wall), ROOMY * radius))
    room = jnp.pad(jnp.minimum(room, ROOMY * radius), 2 * [(1, 1)] + 2 * [(0, 0)])
    h, w = room.shape[:2]

    inner = jnp.indices((stride, stride)).reshape(2, -1).T
    off_center = abs(inner - (stride - 1) / 2).sum(1)
    best = (room.reshape(h, w, -1) - 1e-3 * off_center).argmax(-1)
    blocks = jnp.stack(jnp.indices((h, w)), -1) - 1
    nodes = world.lattice.centers(floor.first_cell(blocks) + inner[best])

    fits = fitting(room, radius)
    east = (fits[..., -1] & jnp.roll(fits[..., 0], -1, 1)).any(-1)
    south = (fits[..., -1, :] & jnp.roll(fits[..., 0, :], -1, 0)).any(-1)
    toll = 1 + SQUEEZE * (ROOMY - room.max((2, 3)) / radius) / (ROOMY - 1)
    links = [
        jnp.where(
            _passable(east, south, row, col),
            np.hypot(row, col) * stride * size * (toll + shifted(toll, row, col, 1)) / 2,
            jnp.inf,
        )
        for row, col in AROUND.tolist()
    ]
    return nodes.astype(world.bounds.dtype), jnp.stack(links, -1).astype(world.bounds.dtype)


def _passable(east: Array, south: Array, row: int, col: int) -> Bool[Array, "h w"]:
    """Whether each block is linked to the one at (row, col) from it. No diagonal cuts a corner."""
    across = [shifted(east, k, min(col, 0)) for k in sorted({0, row}) if col]
    down = [shifted(south, min(row, 0), k) for k in sorted({0, col}) if row]
    return jnp.stack(across + down).all(0) if row or col else jnp.zeros_like(east)


def _spread(lengths: Float[Array, "h w M"], links: Float[Array, "h w 9"]) -> Array:
    """Sweep the shortest lengths south, north, east and west, until they settle."""
    by_side = links.reshape(*links.shape[:2], 3, 3)

    def sweep(lengths: Array, links: Array, reverse: bool) -> Array:
        def relax(behind: Array, line: tuple[Array, Array]) -> tuple[Array, Array]:
            here, steps = line
            for k in range(3):
                here = jnp.minimum(here, jnp.roll(behind, 1 - k, 0) + steps[:, k, None])
            return here, here

        back = links[:, :, 2 if reverse else 0]
        return lax.scan(
            relax, jnp.full_like(lengths[0], jnp.inf), (lengths, back), reverse=reverse
        )[1]

    def sweep_all(state: tuple[Array, Array]) -> tuple[Array, Array]:
        lengths = state[0]
        for links in by_side, by_side.transpose(1, 0, 3, 2):
            lengths = sweep(sweep(lengths, links, False), links, True).swapaxes(0, 1)
        return lengths, (lengths < state[0]).any()

    return lax.while_loop(lambda state: state[1], sweep_all, (lengths, jnp.array(True)))[0]
