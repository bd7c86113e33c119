"""The neighbour list, which says where to look for contacts.

The list has a row for each body's first, second, ... neighbour, in order of index, among those
whose surface is within a skin. It holds until some body has moved half the skin. A payload among
grains would need a row for each of them, so it lists none: the grains list it, and hand it what it
is due. If a body still has more neighbours than rows, the list overflows and is not used.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from swarmsim.kernels.listing import END, in_order
from swarmsim.kernels.nearby import Candidates, Points, take
from swarmsim.physics import contacts
from swarmsim.physics.footing import add
from swarmsim.physics.frame import Load, Motion, Setting, Vector
from swarmsim.physics.pairs import are_two, note

ROWS = 12
UNROLLED_ROWS = 6  # XLA reads a row several times faster if its index is a constant
BLOCK = 16
MANY_BODIES, LARGE_BLOCK = 2048, 256  # XLA may then dispatch each operation on a block alone
DWARFS = 1.5  # the ratio of radii above which only the smaller body lists the other

Marks = Int[Array, " N"]  # bit k stands for a body's neighbour in row k


def _dwarfs(setting: Setting, large: Points, small: Points) -> Array:
    with_object = jnp.maximum(large.ids, small.ids) >= setting.kinds.n_agents
    return with_object & (large.radius > DWARFS * small.radius)


def _mark(row: Array | int, flags: Bool[Array, " N"]) -> Marks:
    return jnp.where(flags, 1 << row, 0).astype("int32")


class Neighbors(NamedTuple):
    """Row k holds each body's k-th neighbour, or the body itself."""

    ids: Int[Array, "ROWS N"]
    offset: tuple[Float[Array, "ROWS N"], ...]
    """Between the two bodies' origins."""
    reach: Float[Array, "ROWS N"]
    one_sided: Marks | None
    """The neighbours that do not list this body."""
    n_rows: Int[Array, ""]
    overflows: Bool[Array, ""]

    @classmethod
    def find(cls, setting: Setting, candidates: Candidates, axes: int, skin: Array) -> Neighbors:
        has_objects = setting.kinds.objects is not None

        def is_listed(bodies: Points, peers: Points) -> Array:
            offset = setting.kinds.level(bodies.offsets_to(peers), bodies.ids, peers.ids)
            near = contacts.overlapping(offset, bodies.radius + peers.radius + skin)
            near &= are_two(bodies, peers)
            return near & ~_dwarfs(setting, bodies, peers) if has_objects else near

        first, following = in_order(candidates, len(setting.radius), is_listed)

        def add_row(state: tuple) -> tuple:
            table, cursor = state
            index = jnp.where(cursor.target == END, own.ids, cursor.target)
            peers = jax.tree.map(lambda array: take(array, index), own)._replace(ids=index)
            ids, offset, reach = jax.tree.map(
                lambda old, new: lax.dynamic_update_index_in_dim(old, new, table.n_rows, 0),
                table[:3],
                (index, own.offsets_to(peers), peers.radius + own.radius),
            )
            one_sided = table.one_sided
            if has_objects:
                one_sided |= _mark(table.n_rows, _dwarfs(setting, peers, own))
            cursor = following(cursor)
            more = (cursor.target < END).any()
            return cls(ids, offset, reach, one_sided, table.n_rows + 1, more), cursor

        own = Points(setting.origin[:axes], setting.radius, setting.ids)
        blank = jnp.zeros((ROWS, len(own.ids)), setting.radius.dtype)
        ids = blank.astype("int32")
        marks = ids[0] if has_objects else None
        empty = cls(ids, (blank,) * axes, blank, marks, jnp.int32(0), (first.target < END).any())
        has_more = lambda state: state[0].overflows & (state[0].n_rows < ROWS)  # noqa: E731
        return lax.while_loop(has_more, add_row, (empty, first))[0]

    def note_hits(self, setting: Setting, touched: Int[Array, "slots N"], hits: Marks) -> Array:
        """`touched`, with the agents among the `hits`."""

        def note_row(row: Array, touched: Array) -> Array:
            hit = ((hits >> row) & 1 == 1) & (self.ids[row] < setting.kinds.n_agents)
            return note(touched, self.ids[row], hit)

        return lax.fori_loop(0, self.n_rows, note_row, touched)


class Listed(NamedTuple):
    """The `Pairs` in a list, with the bodies at `shift`."""

    setting: Setting
    table: Neighbors
    shift: Vector
    close: Marks | None = None
    """The neighbours that are close enough to rub. `total` skips the blocks that have none."""

    def springs(self, stiffness: Array | float, totals: Vector, unrolled: int = 0) -> Vector:
        """`totals`, with the force of plain springs."""
        law = partial(contacts.spring, stiffness)

        def add_row(row: Array | int, totals: Vector) -> Vector:
            return add(totals, law(*self._row(row, _whole)[1:]))

        totals = self._over_rows(add_row, totals, unrolled)
        if self.table.one_sided is None:
            return totals
        return self._replace(close=self.marking(contacts.overlapping))._hand_back(law, None, totals)

    def least(self, measure: Callable[..., Array], traits: Any, start: Array) -> Array:
        """The least of `start` and of `measure`, called as a `Law` is, over each body's list."""

        def add_row(row: Array, least: Array) -> Array:
            index, offset, reach = self._row(row, _whole)
            value = measure(offset, reach, *_both(traits, _whole, index))
            return jnp.where((index != self.setting.ids) & (value < least), value, least)

        return lax.fori_loop(0, self.table.n_rows, add_row, start)

    def marking(self, test: Callable[[Vector, Array], Array], unrolled: int = 0) -> Marks:
        """The neighbours whose offset and reach pass `test`."""

        def add_row(row: Array | int, marks: Marks) -> Marks:
            index, offset, reach = self._row(row, _whole)
            return marks | _mark(row, test(offset, reach) & (index != self.setting.ids))

        return self._over_rows(add_row, jnp.zeros_like(self.setting.ids), unrolled)

    def load(self, motion: Motion, unlisted: Load) -> Load:
        """The whole load, given what the list does not hold."""
        setting, axes = self.setting, len(self.shift)
        if not contacts.rubs(setting.physics):
            return Load(self.springs(setting.stiffness, unlisted.force[:axes], UNROLLED_ROWS), ())
        close = self.marking(partial(contacts.may_rub, setting), UNROLLED_ROWS)
        listed = contacts.rubbing_load(setting, motion, self._replace(close=close))
        return Load(*map(add, listed, unlisted, strict=False))

    def n_rubbing(self, setting: Setting) -> Float[Array, " N"]:
        assert self.close is not None
        listed = lax.population_count(self.close).astype(setting.radius.dtype)
        return self._hand_back(lambda _, reach, *__: (jnp.ones_like(reach),), None, (listed,))[0]

    def total(self, law: contacts.Law, traits: Any = None) -> Vector:
        def add_block(totals: Vector, cut: Callable, start: Array, row: Array, on: Array) -> Vector:
            index, offset, reach = self._row(row, cut)
            values = law(offset, reach, *_both(traits, cut, index))
            return tuple(
                lax.dynamic_update_slice_in_dim(total, cut(total) + jnp.where(on, v, 0), start, 0)
                for total, v in zip(totals, values, strict=True)
            )

        count = len(jax.eval_shape(law, self.shift, self.setting.radius, traits, traits))
        totals = (jnp.zeros_like(self.setting.radius),) * count
        assert self.close is not None
        return self._hand_back(law, traits, _over_marked(self.close, add_block, totals))

    def deepest(self) -> Float[Array, " N"]:
        """Each body's deepest overlap with those that it lists."""
        radius = self.setting.radius

        def add_row(row: Array, deepest: Array) -> Array:
            index, offset, reach = self._row(row, _whole)
            (depth,) = contacts.depth(offset, reach, radius, reach - radius)
            return jnp.where((index != self.setting.ids) & (depth > deepest), depth, deepest)

        return lax.fori_loop(0, self.table.n_rows, add_row, jnp.zeros_like(radius))

    def _over_rows[T](self, add_row: Callable[[Any, T], T], result: T, unrolled: int) -> T:
        def add_from(row: int, result: T) -> T:
            if row == unrolled:
                return lax.fori_loop(row, self.table.n_rows, add_row, result)
            more = row < self.table.n_rows
            return lax.cond(more, lambda: add_from(row + 1, add_row(row, result)), lambda: result)

        return add_from(0, result)

    def _row(self, row: Array | int, cut: Callable) -> tuple[Array, Vector, Array]:
        """For the bodies that `cut` picks: the neighbour, the offset to it, and the reach."""
        index = cut(self.table.ids[row])
        offset = tuple(
            cut(base[row]) + (take(axis, index) - cut(axis))
            for base, axis in zip(self.table.offset, self.shift, strict=False)
        )
        offset = self.setting.kinds.level(offset, cut(self.setting.ids), index)
        return index, offset, cut(self.table.reach[row])

    def _hand_back(self, law: contacts.Law, traits: Any, totals: Vector) -> Vector:
        """Add what the neighbours get that do not list the bodies they touch."""

        def add_block(totals: Vector, cut: Callable, _: Array, row: Array, on: Array) -> Vector:
            index, offset, reach = self._row(row, cut)
            values = law(tuple(-x for x in offset), reach, *_both(traits, cut, index)[::-1])
            values = tuple(jnp.where(on, value, 0) for value in values)

            def add_one(i: Array, totals: Vector) -> Vector:  # a single kernel cannot scatter
                return tuple(
                    lax.dynamic_update_index_in_dim(total, total[index[i]] + v[i], index[i], 0)
                    for total, v in zip(totals, values, strict=True)
                )

            return lax.fori_loop(0, len(index), add_one, totals)

        if self.table.one_sided is None or self.close is None:
            return totals
        return _over_marked(self.close & self.table.one_sided, add_block, totals)


def _whole(array: Array) -> Array:
    return array


def _both(traits: Any, cut: Callable, index: Array) -> tuple[Any, Any]:
    return jax.tree.map(cut, traits), jax.tree.map(lambda trait: take(trait, index), traits)


def _over_marked(marks: Marks, add_block: Callable[..., Vector], totals: Vector) -> Vector:
    """Fold `add_block(totals, cut, start, row, marked)` over the marked rows of each block."""
    n = len(marks)
    size = min(BLOCK, n) if n <= MANY_BODIES else LARGE_BLOCK

    def visit(block: Array, totals: Vector) -> Vector:
        start = jnp.minimum(block * size, n - size)  # the last one reaches back over done bodies
        cut = partial(lax.dynamic_slice_in_dim, start_index=start, slice_size=size)
        mine = jnp.where(start + jnp.arange(size) >= block * size, cut(marks), 0)

        def add_row(state: tuple) -> tuple:
            rows, totals = state
            row = 31 - lax.clz(rows)
            return rows ^ (1 << row), add_block(totals, cut, start, row, (mine >> row) & 1 == 1)

        rows = lax.reduce(mine, jnp.int32(0), lax.bitwise_or, (0,))
        return lax.while_loop(lambda state: state[0] != 0, add_row, (rows, totals))[1]

    return lax.fori_loop(jnp.int32(0), jnp.int32(-(-n // size)), visit, totals)
