"""Wall cells as solid squares: what a body touches, and what a ray meets.

Both questions are answered a row of cells at a time, exactly, and at any resolution. The loops
only choose a cell, so gradients pass them by.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from swarmsim.kernels.batching import Reference, largest, single_kernel, with_reference
from swarmsim.kernels.nearby import lesser, squared_length, take
from swarmsim.world.state import World
from swarmsim.world.wall_rows import NO_WALL, SPAN, free_run, index_rows

type Pair = tuple[Float[Array, "*n"], ...]

FLATTEST = 1e9  # the run of a ray that does not rise at all
BAND = 16  # rows between two checks of whether every wedge has found its wall
GRAZING = 2e-6  # of the way travelled: a ray that passes so near a wall meets it


class Wedge(NamedTuple):
    """The bearings between two rays of one quadrant. A ray's run is its |dx| / |dy|."""

    east: Bool[ArrayLike, "*n"]
    north: Bool[ArrayLike, "*n"]
    least_run: Float[ArrayLike, "*n"]
    most_run: Float[ArrayLike, "*n"]

    @classmethod
    def ray(cls, dx: Float[Array, "*n"], dy: Float[Array, "*n"]) -> Wedge:
        """The one bearing of (dx, dy)."""
        rises = abs(dy) * FLATTEST > abs(dx)
        run = jnp.where(rises, abs(dx) / jnp.where(rises, abs(dy), 1), FLATTEST)
        return cls(dx >= 0, dy >= 0, run, run)


class Obstacles(NamedTuple):
    """A map of wall cells, indexed from the south-west so that indices grow with x and y."""

    index: Reference  # type: ignore[assignment]
    cell_size: Float[Array, ""]
    corner: Float[Array, " 2"]

    @classmethod
    def of(cls, world: World) -> Obstacles | None:
        """The world's walls, or None if it can have none."""
        if not world.has_walls:
            return None
        size, west, north = (
            jnp.asarray(value, world.bounds.dtype)
            for value in (world.lattice.cell_size, world.lattice.west, world.lattice.north)
        )
        corner = jnp.stack([west, north - world.grid_h * size])
        return cls(Reference(index_rows(world.wall)[None], jnp.int32(0)), size, corner)

    def free_cells(self, i: Array, j: Array, east: ArrayLike) -> Int[Array, "*n"]:
        """The free cells from cell (i, j) to the next wall of its row. Off the map are no walls."""
        *_, rows, entries = self.index.stack.shape
        i = jnp.where(east, i, SPAN * entries - 1 - i)
        column = i.clip(0, SPAN * entries - 1)
        table = 2 * self.index.which + jnp.where(east, 0, 1).astype("int32")
        at = (table * rows + j.clip(0, rows - 1)) * entries + (column >> 4)
        run = free_run(take(self.index.stack.ravel(), at), column) + column - i
        return jnp.where((j >= 0) & (j < rows) & (i <= column), run, NO_WALL)

    def rows_within(self, reach: Float[Array, ""]) -> Int[Array, ""]:
        """How many rows a disc of radius `reach` can lie on."""
        rows = jnp.floor(2 * lax.stop_gradient(reach / self.cell_size)) + 2
        return jnp.fmin(rows, self.index.stack.shape[-2]).astype("int32")

    def nearest2(self, origin: Pair, shift: Pair, reach: Array, rows: Array) -> Float[Array, "*n"]:
        """The squared distance from `origin + shift` to a wall, or of `reach` if that is less.

        `rows` is `rows_within` the longest reach.
        """
        from_row = self._from_row(origin, shift, reach)

        def add_row(k: Array, least2: Array) -> Array:
            return lesser(squared_length(from_row(k)), least2)

        return lax.fori_loop(jnp.int32(0), rows, add_row, lax.stop_gradient(reach**2))

    def from_nearest(self, origin: Pair, shift: Pair, reach: Array, rows: Array) -> Pair:
        """The offset of `origin + shift` from the nearest point of a wall within `reach`.

        It is longer than `reach` if there is none.
        """
        from_row = self._from_row(origin, shift, reach)

        def add_row(k: Array, nearest: Pair) -> Pair:
            offset = from_row(k)
            nearer = squared_length(offset) < squared_length(nearest)
            return tuple(
                jnp.where(nearer, new, old) for new, old in zip(offset, nearest, strict=True)
            )

        far = jnp.full_like(shift[0], NO_WALL * lax.stop_gradient(self.cell_size))
        nearest = lax.fori_loop(jnp.int32(0), rows, add_row, (far, far))
        moved = (o + s - lax.stop_gradient(o + s) for o, s in zip(origin, shift, strict=True))
        # Along a face, the nearest point moves with the body.
        return tuple(d + jnp.where(d == 0, 0, m) for d, m in zip(nearest, moved, strict=True))

    def _from_row(self, origin: Pair, shift: Pair, reach: Array) -> Callable[[Array], Pair]:
        """The offset from the nearest wall of the k-th row within `reach`, as a function of k."""
        walls, origin, (x, y), reach = lax.stop_gradient((self, origin, shift, reach))
        size = walls.cell_size
        west, south = (walls.corner[axis] - origin[axis] for axis in range(2))
        i = jnp.floor((x - west) / size).astype("int32")
        lowest = jnp.floor((y - reach - south) / size).clip(0).astype("int32")

        def line(first: Array, k: Array) -> Array:
            return first + k.astype(size.dtype) * size

        def from_row(k: Array) -> Pair:
            j = lowest + k
            to_east = line(west, i + walls.free_cells(i, j, True)) - x
            to_west = x - line(west, i + 1 - walls.free_cells(i, j, False))
            dx = jnp.where(to_east < to_west, -to_east.clip(0), to_west.clip(0))
            return dx, y - y.clip(line(south, j), line(south, j + 1))

        return from_row

    def first_in(self, x: Array, y: Array, wedge: Wedge, reach: Array) -> Float[Array, "*n"]:
        """The squared distance from (x, y) to the nearest wall in `wedge`.

        Where none is within `reach`, it is more than `reach` squared. The arguments broadcast.
        """
        arrays = jnp.broadcast_arrays(x, y, reach, *wedge)
        x, y, reach, *sides = (array.ravel() for array in arrays)  # XLA is faster on one axis
        found = _nearest(_View.of(self, x, y, Wedge(*sides)), reach / self.cell_size)
        hit = found < jnp.inf
        distance2 = jnp.where(hit, jnp.where(hit, found, 0) * self.cell_size**2, jnp.inf)
        return distance2.reshape(arrays[0].shape)

    def between(self, x: Array, y: Array, dx: Array, dy: Array, asked: ArrayLike = True) -> Array:
        """Whether a wall lies on the way from (x, y) by (dx, dy). Only where `asked` is it true."""
        walls, x, y, dx, dy = lax.stop_gradient((self, x, y, dx, dy))
        length2 = jnp.where(asked, dx * dx + dy * dy, 0)
        return walls.first_in(x, y, Wedge.ray(dx, dy), jnp.sqrt(length2)) < length2


class _View(NamedTuple):
    """A wedge, mirrored to face north-east, and measured in cells from its apex."""

    walls: Obstacles
    wedge: Wedge
    i: Array
    j: Array
    x: Array
    y: Array
    """Where the apex is within its cell (i, j), from 0 to 1."""

    @classmethod
    def of(cls, walls: Obstacles, x: Array, y: Array, wedge: Wedge) -> _View:
        x, y = (x - walls.corner[0]) / walls.cell_size, (y - walls.corner[1]) / walls.cell_size
        i, j = jnp.floor(x), jnp.floor(y)
        x, y = jnp.where(wedge.east, x - i, i + 1 - x), jnp.where(wedge.north, y - j, j + 1 - y)
        return cls(walls, wedge, i.astype("int32"), j.astype("int32"), x, y)

    def search(self, reach: Float[Array, " n"]) -> tuple[Float[Array, " n"], Int[Array, " n"]]:
        """The least of `wall_in` over the rows within `reach`, and its row."""
        rows = self.walls.index.stack.shape[-2]
        in_reach = reach * lax.rsqrt(1 + self.wedge.least_run**2) * (1 + GRAZING) + self.y
        on_map = jnp.where(self.wedge.north, rows - 1 - self.j, self.j)
        last = jnp.where(reach > 0, jnp.fmin(in_reach, on_map), -1)
        end = largest(last).astype("int32") + 1

        def add_row(k: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            nearest, row = state
            found = self.wall_in(k)
            return lesser(found, nearest), jnp.where(found < nearest, k, row)

        def add_band(state: tuple) -> tuple:
            start, found = state
            stop = jnp.minimum(start + BAND, end)
            found = lax.fori_loop(start, stop, add_row, found)
            ahead, rise = self.entry(stop)
            goes_on = ((ahead**2 + rise**2 < found[0]) & (stop <= last)).any()
            return jnp.where(goes_on, stop, end), found

        nothing = jnp.full_like(reach, jnp.inf), jnp.zeros(reach.shape, "int32")
        return lax.while_loop(lambda state: state[0] < end, add_band, (jnp.int32(0), nothing))[1]

    def entry(self, k: Array) -> Pair:
        """The wedge's nearest point in the k-th row from the apex."""
        rise = jnp.where(k > 0, k.astype(self.y.dtype) - self.y, 0)
        return rise * self.wedge.least_run, rise

    def wall_in(self, k: Array) -> Float[Array, "*n"]:
        """The squared distance to the wedge's nearest wall in the k-th row, or infinity."""
        east, north, _, most_run = self.wedge
        ahead, rise = self.entry(k)
        top = (k + 1).astype(rise.dtype) - self.y
        skipped = ((self.x + ahead) * (1 - GRAZING)).clip(0, NO_WALL).astype("int32")
        i, j = self.i + jnp.where(east, skipped, -skipped), self.j + jnp.where(north, k, -k)
        free = self.walls.free_cells(i, j, east)
        face = (skipped + free).astype(rise.dtype)
        meets = (free < NO_WALL) & (face <= (self.x + top * most_run) * (1 + GRAZING))
        dx = jnp.maximum(face - self.x, ahead)
        dy = (dx / jnp.maximum(most_run, 1 / FLATTEST)).clip(rise, top)
        return jnp.where(meets, dx * dx + dy * dy, jnp.inf)


@jax.custom_jvp
def _nearest(view: _View, reach: Float[Array, " n"]) -> Float[Array, " n"]:
    return view.search(reach)[0]


@_nearest.defjvp
def _nearest_in_its_row(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    _, row = _View.search(*lax.stop_gradient(primals))
    return jax.jvp(lambda view, _: view.wall_in(row), primals, tangents)


def in_sight(world: World, a: Float[Array, "*n 2"], b: Float[Array, "*n 2"]) -> Bool[Array, "*n"]:
    """Whether the segment from `a` to `b` touches no wall cell. The points broadcast."""
    a, b = (jnp.asarray(points, world.bounds.dtype)[..., :2] for points in (a, b))
    shape = jnp.broadcast_shapes(a.shape, b.shape)[:-1]
    obstacles = Obstacles.of(world)
    if obstacles is None or 0 in shape:
        return jnp.ones(shape, bool)
    between = with_reference(single_kernel(Obstacles.between), Obstacles.between)
    return ~between(obstacles, *jnp.moveaxis(a, -1, 0), *jnp.moveaxis(b - a, -1, 0))
