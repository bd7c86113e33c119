"""Visiting every target within reach of each point, at a cost that grows linearly.

Contacts, LiDAR and coverage are all folds over nearby pairs. A `Visit` takes a running result,
some points and a chunk of targets, and must ignore the targets that are out of reach. A small
scene is one chunk. A large one is a cell list: both sides are sorted by cell, so that a block of
consecutive points finds its targets in three runs of the sorted order, however crowded they are.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int, Shaped

from swarmsim.kernels.batching import largest, on_cpu, one_at_a_time, single_kernel, with_reference

NOBODY = -1  # in place of a body's index
DENSE_PAIRS = 2**17  # up to here, testing every pair beats sorting
MAX_PAIRS = 2**26  # for the all-pairs reference
BLOCK = CHUNK = 32
UNROLL = 4
TRIPS_PER_LAUNCH = 16  # on an accelerator, launching a trip costs more than its work
OUTSIZED = 16
FAR = 1e9  # where padding is put
MAX_CELLS = 2**14  # per side, so that a cell's key fits 32 bits
COLUMNS_PER_CELL = 4  # finer columns make shorter runs


class Points(NamedTuple):
    """Spheres or points along the last axis, one array per coordinate."""

    coords: tuple[Float[Array, " n"], ...]
    radius: Float[Array, " n"]
    ids: Int[Array, " n"]

    @classmethod
    def of(cls, centers: Float[Array, "n axes"], radius: ArrayLike = 0.0) -> Points:
        n = len(centers)
        return cls(
            tuple(centers.T), jnp.full(n, radius, centers.dtype), jnp.arange(n, dtype="int32")
        )

    def offsets_to(self, others: Points) -> tuple[Array, ...]:
        return tuple(there - here for here, there in zip(self.coords, others.coords, strict=True))


# (running result with the points on its last axis, points (n,), targets (chunk, 1)) -> result
type Visit[T] = Callable[[T, Points, Points], T]


def squared_length(vector: Sequence[Array]) -> Array:
    return sum((component * component for component in vector[1:]), vector[0] * vector[0])


def inverse_root(value: Array) -> Array:
    """1 / √value, rounded alike by every CPU and vector width, which `lax.rsqrt` is not.

    The cap keeps XLA from turning it back into that.
    """
    return 1 / lesser(jnp.sqrt(value), jnp.asarray(jnp.finfo(value.dtype).max))


def lesser(a: Array, b: Array) -> Array:
    """`jnp.minimum` without its handling of NaN, which costs more than the minimum."""
    return jnp.where(a < b, a, b)


def take(array: Array, index: Array) -> Array:
    """`array[..., index]` without the checks that valid indices do not need."""
    return array.at[..., index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def fold_rows[T](combine: Callable[..., T], result: T, *tables: Array) -> T:
    """Fold `combine(result, *rows)` down tables of (chunk, n). XLA is slow to reduce this axis."""

    def step(result: T, groups: tuple[Array, ...]) -> tuple[T, None]:
        for rows in zip(*groups, strict=True):
            result = combine(result, *rows)
        return result, None

    groups = tuple(table.reshape(-1, UNROLL, table.shape[-1]) for table in tables)
    return lax.scan(step, result, groups, unroll=1 if on_cpu() else TRIPS_PER_LAUNCH)[0]


def reduce_rows(combine: Callable[..., Array], values: Shaped[Array, "rows n"]) -> Array:
    """Reduce a few rows by halves, which XLA runs several times faster than a reduction."""
    if len(values) == 1:
        return values[0]
    half = len(values) // 2
    paired = reduce_rows(combine, combine(values[:half], values[half : 2 * half]))
    return combine(paired, values[-1]) if len(values) % 2 else paired


def pad(targets: Points, extra: int) -> Points:
    """`targets`, followed by some that are nobody and out of reach."""
    filler = Points((FAR,) * len(targets.coords), 0, NOBODY)  # type: ignore[arg-type]
    return jax.tree.map(
        lambda a, fill: jnp.pad(a, (0, extra), constant_values=fill), targets, filler
    )


def _as_column(targets: Points) -> Points:
    padded = pad(targets, -len(targets.ids) % UNROLL)
    return jax.tree.map(lambda array: array[:, None], padded)


class AllPairs(NamedTuple):
    """Every target is a candidate for every point."""

    points: Points
    targets: Points

    def fold[T](self, visit: Visit[T], result: T) -> T:
        n, m = len(self.points.ids), len(self.targets.ids)
        if n * m > MAX_PAIRS:
            raise ValueError(
                f"gradients and collider='all_pairs' test every pair, and {n:,} x {m:,} is over "
                f"the limit of {MAX_PAIRS:,}; use fewer agents or objectives"
            )
        if m == 0:
            return result
        return visit(result, self.points, _as_column(self.targets))


class CellList(NamedTuple):
    """Points in blocks, and for each block three runs of the sorted targets."""

    order: Int[Array, "blocks BLOCK"]
    rank: Int[Array, " n"]
    blocks: Points
    targets: Points
    starts: Int[Array, "blocks 3"]
    stops: Int[Array, "blocks 3"]

    @classmethod
    def build(cls, points: Points, targets: Points, reach: ArrayLike) -> CellList:
        n = len(points.ids)
        west, south = (axis.min() for axis in points.coords[:2])
        extent = jnp.maximum(points.coords[0].max() - west, points.coords[1].max() - south)
        # The slack covers rounding, so that a target within reach is at most one cell away.
        cell = jnp.maximum(reach, extent / (MAX_CELLS - 8)) * 1.001 + extent * 1e-6
        stride = MAX_CELLS * COLUMNS_PER_CELL

        def sort(x: Array, y: Array, *_: Array) -> tuple[Array, ...]:
            row = jnp.floor((y - south) / cell + 2).clip(0, MAX_CELLS - 1)
            column = jnp.floor(((x - west) / cell + 2) * COLUMNS_PER_CELL).clip(0, stride - 1)
            key = row.astype("int32") * stride + column.astype("int32")
            return lax.sort((key, jnp.arange(len(x), dtype="int32")), is_stable=False)

        keys, order = sort(*points.coords)
        target_keys, target_order = (keys, order) if targets is points else sort(*targets.coords)
        rank = (
            jnp.zeros_like(order).at[order].set(jnp.arange(n, dtype="int32"), unique_indices=True)
        )
        keys, order = (
            jnp.pad(array, (0, -n % BLOCK), mode="edge").reshape(-1, BLOCK)
            for array in (keys, order)
        )
        rows = jnp.array([-stride, 0, stride], "int32")
        limits = keys[:, :1] + rows - COLUMNS_PER_CELL, keys[:, -1:] + rows + COLUMNS_PER_CELL + 1
        starts, stops = single_kernel(jnp.searchsorted)(target_keys, jnp.stack(limits))
        starts = starts.at[:, 1:].max(stops[:, :-1])  # no target twice
        blocks = jax.tree.map(lambda array: take(array, order), points)
        targets = pad(jax.tree.map(lambda array: take(array, target_order), targets), CHUNK)
        return cls(order, rank, blocks, targets, starts, stops)

    def fold[T](self, visit: Visit[T], result: T) -> T:
        def fold_blocks(results: T, cells: CellList) -> T:
            fold = one_at_a_time(partial(_fold_block, visit))
            return jax.vmap(fold, (0, 0, None, 0, 0))(results, *cells[2:])

        blocked = jax.tree.map(lambda array: jnp.moveaxis(take(array, self.order), -2, 0), result)
        blocked = single_kernel(fold_blocks)(blocked, self)
        return jax.tree.map(
            lambda array: take(lax.collapse(jnp.moveaxis(array, 0, -2), -2), self.rank), blocked
        )


def _fold_block[T](
    visit: Visit[T], result: T, points: Points, targets: Points, starts: Array, stops: Array
) -> T:
    def fold_run(run: Array, result: T) -> T:
        def fold_chunk(chunk: Array, result: T) -> T:
            start = starts[run] + chunk * CHUNK
            some = jax.tree.map(lambda a: lax.dynamic_slice_in_dim(a, start, CHUNK), targets)
            x = jnp.where(start + jnp.arange(CHUNK) < stops[run], some.coords[0], FAR)
            return visit(result, points, _as_column(some._replace(coords=(x, *some.coords[1:]))))

        return lax.fori_loop(0, -((starts[run] - stops[run]) // CHUNK), fold_chunk, result)

    return lax.fori_loop(0, 3, fold_run, result)


class Tiers(NamedTuple):
    """A cell list for all but the few largest bodies, which would make its cells too large."""

    cells: CellList
    bodies: Points
    largest: Int[Array, " OUTSIZED"]

    @classmethod
    def build(cls, bodies: Points, gap: ArrayLike) -> Tiers:
        radii, order = lax.top_k(bodies.radius, OUTSIZED + 1)
        others = bodies._replace(ids=bodies.ids.at[order[:-1]].set(NOBODY))
        return cls(CellList.build(others, others, 2 * radii[-1] + gap), bodies, order[:-1])

    def fold[T](self, visit: Visit[T], result: T) -> T:
        large, theirs = jax.tree.map(lambda a: take(a, self.largest), (self.bodies, result))
        theirs = _fold_densely(visit, large, self.bodies, theirs)
        result = _fold_densely(visit, self.bodies, large, self.cells.fold(visit, result))
        return jax.tree.map(lambda a, b: a.at[..., self.largest].set(b), result, theirs)


def _fold_densely[T](visit: Visit[T], points: Points, targets: Points, result: T) -> T:
    return single_kernel(visit)(result, points, _as_column(targets))


type Candidates = AllPairs | CellList | Tiers


def is_small(n_points: int, n_targets: int) -> bool:
    return n_points * n_targets <= DENSE_PAIRS


class Search(NamedTuple):
    """What `searching` hands to a function, to suit the size of the scene."""

    cell_lists: bool

    def __call__(self, points: Points, targets: Points, reach: ArrayLike) -> AllPairs | CellList:
        """A way to fold over all targets whose centres are within `reach` of each point."""
        if self.cell_lists and not is_small(len(points.ids), len(targets.ids)):
            return CellList.build(points, targets, reach)
        return AllPairs(points, targets)

    def among(self, bodies: Points, gap: ArrayLike, uneven: bool = False) -> Candidates:
        """A way to fold over all bodies whose surfaces are within `gap` of each body's own.

        If they are `uneven`, a few may be far larger than the rest at little cost. The visit must
        ignore targets that are NOBODY.
        """
        if uneven and self.cell_lists:
            return Tiers.build(bodies, gap)
        return self(bodies, bodies, 2 * largest(bodies.radius) + gap)

    def kernel[T](self, function: Callable[..., T]) -> Callable[..., T]:
        """A cell list sorts, so the work around it needs single kernels of its own."""
        return single_kernel(function) if self.cell_lists else function


def searching[T](
    function: Callable[..., T],
    n_points: int,
    n_targets: int,
    reference: Callable[..., T] | None = None,
) -> Callable[..., T]:
    """`function(search, *arrays)` as a function of the arrays: quick, batchable, differentiable.

    Gradients come from `reference(*arrays)`, by default the same function over all pairs.
    """
    over_all_pairs = partial(function, Search(cell_lists=False))
    if is_small(n_points, n_targets):
        fast = single_kernel(over_all_pairs)
    else:
        fast = partial(function, Search(cell_lists=True))
    return with_reference(fast, reference or over_all_pairs)
