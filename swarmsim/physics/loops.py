"""The steps of one action, with either collider."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from swarmsim.kernels.batching import batch_any, largest, repeat
from swarmsim.kernels.nearby import AllPairs, Points, Search, squared_length
from swarmsim.physics import contacts
from swarmsim.physics.coasting import clear_steps, coast
from swarmsim.physics.footing import add
from swarmsim.physics.frame import Load, Motion, Setting, Vector, take_step
from swarmsim.physics.neighbors import UNROLLED_ROWS, Listed, Neighbors
from swarmsim.physics.pace import least
from swarmsim.physics.pairs import Searched, Touched, as_points

# The skin, in radii, is what the fastest body would need for the steps left, with room to
# speed up. A thicker one is rebuilt less often and has more rows.
SKIN_HEADROOM, MIN_SKIN, MAX_SKIN = 1.2, 0.03, 0.8
FEW_BODIES = 128  # among more, some two are nearly always in contact


class Progress(NamedTuple):
    """How far an action has got."""

    count: Int[Array, ""]  # type: ignore[assignment]
    motion: Motion
    touched: Touched
    overlap: Float[Array, ""]
    """The deepest, once the action is over."""
    relief: Float[Array, ""]
    """The share of each overlap to take away before the first step."""


def _bodies(setting: Setting, shift: Vector) -> Points:
    return as_points(add(setting.origin, shift), setting.radius, setting.absent)


def _relieve(setting: Setting, now: Progress, overlaps: Callable[[], Vector]) -> Progress:
    """Shrink the overlaps as the springs have hardened, so that each keeps its energy."""

    def moved() -> Vector:
        shift, push = now.motion.shift, tuple(now.relief / 2 * x for x in overlaps()[:2])
        free = jnp.ones(len(setting.radius), bool)
        once, leeway = jnp.ones_like(now.relief), now.motion.leeway
        return setting.walls.drift(shift[:2], push, once, free, leeway)[0] + shift[2:]

    if setting.physics.stiffness is not None:
        return now
    shift = lax.cond(batch_any(now.relief != 0), moved, lambda: now.motion.shift)
    return now._replace(motion=now.motion._replace(shift=shift), relief=jnp.zeros_like(now.relief))


def run_all_pairs(
    most_frames: int, cap: int, setting: Setting, start: Progress, n_steps: Array
) -> Progress:
    """Test every pair in every step, in loops that reverse mode can follow."""

    def searched(motion: Motion) -> Searched:
        bodies = _bodies(setting, motion.shift)
        return Searched(setting.kinds, bodies, AllPairs(bodies, bodies))

    @jax.checkpoint
    def step(now: Progress, _: None) -> tuple[Progress, None]:
        pairs = searched(now.motion)
        motion = take_step(setting, now.motion, pairs.load(setting, now.motion), now.count)
        touched = pairs.note_touches(now.touched)
        after = now._replace(count=now.count + 1, motion=motion, touched=touched)
        return jax.tree.map(partial(jnp.where, now.count < n_steps), after, now), None

    unit_spring = partial(contacts.spring, 1.0)
    start = _relieve(setting, start, lambda: searched(start.motion).total(unit_spring))
    end = repeat(
        lambda now: lax.scan(step, now, length=most_frames)[0], start, setting.substeps, cap
    )
    (depth,) = searched(end.motion).total(contacts.depth, setting.radius, jnp.maximum)
    return end._replace(overlap=lax.stop_gradient(largest(depth)))


def run_neighbor_list(
    search: Search, setting: Setting, start: Progress, n_steps: Array
) -> Progress:
    """Make a list, step for as long as it holds, and make the next."""
    size, axes = least(setting.radius, setting.absent), len(start.motion.shift)
    uneven = setting.kinds.objects is not None

    def run_one_list(now: Progress) -> Progress:
        top_speed = jnp.sqrt(largest(squared_length(now.motion.velocity)))
        needed = 2 * SKIN_HEADROOM * top_speed * setting.dt * (n_steps - now.count)
        skin = jnp.fmin(needed + MIN_SKIN * size, MAX_SKIN * size)
        bodies = _bodies(setting, now.motion.shift)
        gap = skin + setting.rounding + contacts.rubbing_gap(setting)
        candidates = search.among(bodies, gap, uneven)
        table = Neighbors.find(setting, candidates, axes, gap)

        pairs = Searched(setting.kinds, bodies, candidates)
        zero = jnp.zeros_like(setting.radius)
        nothing = Load((zero,) * axes, (zero,) * 3 * (setting.physics.contact_friction is not None))
        unlisted, touched = lax.cond(
            table.overflows,
            lambda: (pairs.load(setting, now.motion), pairs.note_touches(now.touched)),
            lambda: (nothing, now.touched),
        )
        stop = jnp.where(table.overflows, now.count + 1, n_steps)
        return search.kernel(_run_list)(
            setting, now._replace(touched=touched), table, unlisted, skin, stop
        )

    return lax.while_loop(lambda now: now.count < n_steps, run_one_list, start)


def _run_list(
    setting: Setting, start: Progress, table: Neighbors, unlisted: Load, skin: Array, stop: Array
) -> Progress:
    anchor = start.motion.shift
    listed, zeros = Listed(setting, table, anchor), tuple(map(jnp.zeros_like, anchor))
    start = _relieve(setting, start, lambda: listed.springs(1.0, zeros))
    used = table._replace(n_rows=jnp.where(table.overflows, 0, table.n_rows))
    end = _run_flat_if_possible(setting, start, anchor, used, unlisted, skin, stop)
    return end._replace(overlap=largest(listed._replace(shift=end.motion.shift).deepest()))


def _run_flat_if_possible(setting: Setting, start: Progress, *rest: Any) -> Progress:
    """Equal spheres that rest on the floor stay there without friction, so z can be left out."""
    shift, velocity, *_ = start.motion
    if len(shift) == 2 or setting.physics.contact_friction is not None:
        return _run_listed(setting, start, *rest)

    def run_flat() -> Progress:
        flat = start.motion._replace(shift=shift[:2], velocity=velocity[:2])
        end = _run_listed(setting, start._replace(motion=flat), *rest)
        moved = end.motion
        moved = moved._replace(
            shift=moved.shift + shift[2:], velocity=moved.velocity + velocity[2:]
        )
        return end._replace(motion=moved)

    is_upright = setting.kinds.each(setting.ids, lambda kind: not kind.is_round)
    is_level = is_upright | (setting.radius == setting.radius[0])
    is_flat = ((shift[2] == 0) & (velocity[2] == 0) & is_level).all()
    return lax.cond(is_flat, run_flat, lambda: _run_listed(setting, start, *rest))


def _run_listed(
    setting: Setting,
    start: Progress,
    anchor: Vector,
    table: Neighbors,
    unlisted: Load,
    skin: Array,
    stop: Array,
) -> Progress:
    """Run until step `stop`, or until some body is half the skin from its `anchor`.

    A few bodies mostly meet nothing, so they coast through the steps in which they cannot.
    """
    is_plain = table.one_sided is None and not contacts.rubs(setting.physics)
    may_coast = is_plain and len(setting.radius) <= FEW_BODIES and len(start.motion.shift) == 2

    def moved2(motion: Motion) -> Array:
        return squared_length(tuple(s - a for s, a in zip(motion.shift, anchor, strict=False)))

    def list_holds(state: tuple) -> Array:
        count, motion, _ = state
        return (count < stop) & ~(moved2(motion) > (skin / 2) ** 2).any()

    def step(state: tuple) -> tuple:
        count, motion, hits = state
        listed = Listed(setting, table, motion.shift)
        if hits is not None:
            hits |= listed.marking(contacts.overlapping, UNROLLED_ROWS)
        load = listed.load(motion, unlisted)
        motion = take_step(setting, motion, load, count)
        if not may_coast:
            return count + 1, motion, hits
        is_calm = ~((load.force[0] != 0) | (load.force[1] != 0)).any()
        return *lax.cond(is_calm, go_on, lambda *same: same, count + 1, motion), hits

    def go_on(count: Array, motion: Motion) -> tuple[Array, Motion]:
        listed, leeway = Listed(setting, table, motion.shift), skin / 2 - jnp.sqrt(moved2(motion))
        n_steps = clear_steps(listed, motion, leeway, stop - count)
        return count + n_steps, coast(setting, motion, count, n_steps)

    hits = None if start.touched is None else jnp.zeros_like(table.ids[0])
    count, motion, hits = lax.while_loop(list_holds, step, (start.count, start.motion, hits))
    end = start._replace(count=count, motion=motion)
    if start.touched is None or hits is None:
        return end
    return end._replace(touched=table.note_hits(setting, start.touched, hits))
