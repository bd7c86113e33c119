"""Into how many steps a frame is split, and how stiff the contacts are.

A spring is resolved if the lightest pair's bounce lasts 11 steps, which is so at a stiffness of
0.04 m / step². Unless one is set, that is the stiffness, so shorter steps make harder contacts.
Before each action the steps are made short enough for the spring to take up the energy of the most
energetic body, at the speed it can reach, within a small overlap of the smallest. A crowd that
presses deeper than that shortens them too. A stiffness that is set stays as it is, and the steps
then only have to resolve it and the motion.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from swarmsim.kernels.batching import largest
from swarmsim.kernels.nearby import squared_length
from swarmsim.physics.frame import Kinds, Motion, Vector
from swarmsim.physics.model import Physics
from swarmsim.world import Body

RESOLVED = 0.04  # k step² / m
STRIDE = 0.009  # radii a step: two bodies that meet head-on then overlap by 6.4% of a radius
SET_SPRING_STRIDE = 0.02
DEEPEST = 0.065  # radii
CROWD, PILE_UP = 16, 4  # so many bodies can pile up into one contact this much of their mean energy
HEADROOM, SLACK = 1.3, 1.5  # keep the pace from changing at every action
FINER = 2  # times as many steps to a bounce, where its errors would show
DEAD_BOUNCE = 0.45  # a restitution below this is so small that they do
MAX_REQUEST = 1e9


class Pace(NamedTuple):
    """How finely the physics is splitting its frames."""

    substeps: Int[Array, ""]
    """The steps in each frame of the last action."""
    overlap: Float[Array, ""]
    """The deepest overlap at its end, in radii of the smaller body."""

    @classmethod
    def at_rest(cls) -> Pace:
        """The pace of a new world."""
        return cls(jnp.ones((), "int32"), jnp.zeros((), float))


class Plan(NamedTuple):
    """How to take an action."""

    substeps: Int[Array, ""]
    stride: Float[Array, ""]
    overloaded: Bool[Array, ""]
    top_speed: Float[Array, " N"]
    """Infinite, unless the cap on the substeps cannot resolve the motion."""
    throttle: Float[Array, " N"]
    """The share of its drive that each body gets: all of it, unless the same."""


def hardness(physics: Physics, substeps: Int[Array, ""]) -> Float[Array, ""]:
    """How many times shorter than at whole frames a bounce is, unless the stiffness is set."""
    return jnp.maximum(substeps / _finesse(physics), 1)


def stiffness(physics: Physics, lightest: Array, substeps: Int[Array, ""]) -> Float[Array, ""]:
    """The spring constant between any two bodies."""
    if physics.stiffness is not None:
        return jnp.asarray(physics.stiffness)
    return RESOLVED * lightest * (hardness(physics, substeps) / physics.dt) ** 2


def least(values: Float[Array, " N"], absent: Bool[Array, " N"] | None) -> Float[Array, ""]:
    """The smallest value of any body that is there."""
    return -largest(-values if absent is None else jnp.where(absent, -jnp.inf, -values))


def reachable_speed(
    physics: Physics,
    kinds: Kinds,
    motion: Motion,
    mass: Array,
    drives: tuple[Vector, ...],
    seconds: Array,
    bounds: Array,
) -> tuple[Float[Array, " N"], Float[Array, " N"]]:
    """The squared speed that each body can reach alone in `seconds`, and what its drive can add."""
    strongest = tuple(jnp.maximum(abs(a), abs(b)) for a, b in zip(*drives, strict=True))
    push, terminal = kinds.each(
        jnp.arange(len(mass)), lambda kind: kind.limits(physics, mass, strongest)
    )
    speed2, gain = squared_length(motion.velocity), push * seconds
    speed, run_up = jnp.sqrt(speed2), jnp.sqrt(squared_length(tuple(bounds[1] - bounds[0])))
    driven = jnp.minimum(speed + gain, jnp.maximum(speed, terminal))
    reached2 = jnp.minimum(driven**2, speed2 + 2 * push * run_up)
    if len(motion.shift) == 3:
        reached2 += 2 * physics.gravity * jnp.maximum(motion.shift[2], 0)
    return reached2, gain


def plan(
    physics: Physics, pace: Pace, body: Body, absent: Array | None, speeds: tuple, cap: int
) -> Plan:
    """The plan for bodies with these `reachable_speed`s, in at most `cap` substeps."""
    radius, mass, (speed2, gain) = body.radius, body.mass, speeds
    smallest, lightest, finesse = least(radius, absent), least(mass, absent), _finesse(physics)
    present = jnp.ones_like(mass) if absent is None else (~absent).astype(mass.dtype)
    if physics.stiffness is None:
        weight, stride, by_spring = mass / lightest, STRIDE, jnp.zeros_like(lightest)
        by_load = hardness(physics, pace.substeps) * jnp.sqrt(pace.overlap / DEEPEST)
    else:
        weight, stride, by_load = jnp.ones_like(mass), SET_SPRING_STRIDE, jnp.zeros_like(lightest)
        by_spring = physics.dt * jnp.sqrt(physics.stiffness / (RESOLVED * lightest)) - 1e-3
    # Energies are squared speeds of the lightest body.
    energy = jnp.where(present > 0, weight * speed2, 0)
    top = largest(energy)
    if physics.stiffness is None:
        total, count = _sums(energy, present)
        top = jnp.maximum(top, PILE_UP * total / jnp.maximum(count, CROWD))
    resolved = stride * smallest / physics.dt  # the speed that whole frames resolve
    by_motion = jnp.maximum(jnp.sqrt(top) / resolved, by_load)
    overloaded = ~(jnp.maximum(by_motion, by_spring) <= cap / jnp.minimum(finesse, cap))

    needed, fixed = (jnp.where(n > 1, finesse * n, n) for n in (by_motion, by_spring))
    wanted, held = jnp.ceil(HEADROOM * needed), pace.substeps
    substeps = jnp.where((needed > held) | (SLACK * wanted <= held), wanted, held)
    fewest = jnp.maximum(jnp.ceil(fixed), jnp.where(_is_dead(physics), FINER, 1))
    substeps = jnp.where(overloaded, cap, jnp.minimum(jnp.maximum(substeps, fewest), cap))
    top_speed = jnp.where(overloaded, cap * resolved / (finesse * jnp.sqrt(weight)), jnp.inf)
    return Plan(
        substeps=substeps.astype("int32"),
        stride=jnp.fmin(jnp.sqrt(top) * physics.dt / substeps, smallest),
        overloaded=overloaded,
        top_speed=top_speed,
        throttle=jnp.where(gain > top_speed, top_speed / gain, 1),
    )


def _finesse(physics: Physics) -> Array:
    """Without drag, nothing drains the errors of the many bounces that call for substeps."""
    finer = (physics.drag == 0) | _is_dead(physics)
    return jnp.where(finer, FINER, 1).astype(jnp.result_type(physics.dt))


def _is_dead(physics: Physics) -> Any:
    return physics.restitution is not None and physics.restitution < DEAD_BOUNCE


def _sums(a: Array, b: Array) -> tuple[Array, Array]:
    """Both sums at once, which unlike one alone can go inside a single kernel."""
    zero = jnp.zeros((), a.dtype)
    return lax.reduce((a, b), (zero, zero), lambda x, y: (x[0] + y[0], x[1] + y[1]), (0,))
