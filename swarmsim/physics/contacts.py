"""What two bodies in contact do to each other.

A spring pushes them apart. Where asked, a dashpot beside it takes energy out of the bounce, and
Coulomb friction acts at the contact point. Each is a `Law`, which `Pairs` sums over every body's
peers. No law has a memory, so a contact needs no place in the world.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from swarmsim.kernels.nearby import inverse_root, squared_length
from swarmsim.physics.footing import add, share_within
from swarmsim.physics.frame import Load, Motion, Setting, Vector
from swarmsim.physics.model import Physics

# (offset to the peer, sum of the radii, my traits, the peer's) -> what I get from it
type Law = Callable[[Vector, Array, Any, Any], Vector]

# Friction ends each contact's slip as if it were the only one. A body that shares itself out
# among its contacts, taking fewer than two at full strength, cannot overshoot and gain energy.
CONTACTS_AT_FULL_STRENGTH = 1.5
LEAST_RESTITUTION = 1e-6


class Pairs(Protocol):
    """The pairs of bodies that may be in contact, where they are now."""

    def total(self, law: Law, traits: Any = None) -> Vector:
        """For each body, the sum of `law` over its peers, given every body's `traits`."""

    def n_rubbing(self, setting: Setting) -> Float[Array, " N"]:
        """How many peers `may_rub` each body."""


class Surface(NamedTuple):
    """The traits that the dashpot and friction need."""

    velocity: Vector
    lightness: Float[Array, " N"] | None
    """1 / mass."""
    swirl: Vector
    """Spin times radius."""
    give: Float[Array, " N"] | None
    """The slip that a unit of tangential force makes in a step, for all its contacts together."""


def overlapping(offset: Vector, reach: Array) -> Bool[Array, "..."]:
    """Whether two bodies are in contact."""
    return squared_length(offset) < reach**2


def spring(stiffness: Array | float, offset: Vector, reach: Array, *_: Any) -> Vector:
    """The force from a body at `offset`. Coincident centres give no direction, and so no force."""
    excess = reach * _inverse_distance(offset, reach) - 1
    push = jnp.where(overlapping(offset, reach), -stiffness * excess, 0)
    return tuple(push * component for component in offset)


def depth(offset: Vector, reach: Array, radius: Array, peer_radius: Array) -> Vector:
    """The overlap, in radii of the smaller body."""
    distance = squared_length(offset) * _inverse_distance(offset, reach)
    return (jnp.maximum(reach - distance, 0) / jnp.minimum(radius, peer_radius),)


def rubs(physics: Physics) -> bool:
    """Whether a contact is more than a spring."""
    return physics.restitution is not None or physics.contact_friction is not None


def rubbing_gap(setting: Setting) -> Array | float:
    """How far apart two bodies can be that still rub: the dashpot acts for one more step."""
    return 0.0 if setting.physics.restitution is None else 4 * setting.stride


def may_rub(setting: Setting, offset: Vector, reach: Array) -> Bool[Array, "..."]:
    """Whether two bodies are that near when seen from above, which is quick to tell."""
    return overlapping(offset[:2], reach + rubbing_gap(setting))


def rubbing_load(setting: Setting, motion: Motion, pairs: Pairs) -> Load:
    """The load from contacts that are more than a spring."""
    physics, axes = setting.physics, len(motion.shift)
    surface = Surface(motion.velocity, None, (), None)
    if physics.restitution is not None:
        surface = surface._replace(lightness=1 / setting.mass)
    if physics.contact_friction is not None:
        inertia = setting.kinds.each(setting.ids, lambda kind: kind.inertia)
        shared = jnp.maximum(pairs.n_rubbing(setting) * (1 / CONTACTS_AT_FULL_STRENGTH), 1)
        surface = surface._replace(
            swirl=tuple(setting.radius * w for w in motion.spin[0 if axes == 3 else 2 :]),
            give=shared * ((1 + 1 / inertia) * setting.dt / setting.mass),
        )
    total = pairs.total(partial(_rub, setting), surface)
    torque = tuple(setting.radius * t for t in total[axes:])
    if len(torque) == 1:
        torque = (jnp.zeros_like(torque[0]),) * 2 + torque
    return Load(total[:axes], torque)


def _rub(setting: Setting, offset: Vector, reach: Array, me: Surface, peer: Surface) -> Vector:
    """The force of spring, dashpot and friction, followed by any torque over my radius."""
    inverse = _inverse_distance(offset, reach)
    normal = tuple(inverse * component for component in offset)
    overlap = reach - squared_length(offset) * inverse
    relative = tuple(p - m for m, p in zip(me.velocity, peer.velocity, strict=True))
    parting = sum(v * n for v, n in zip(relative, normal, strict=True))
    push = pressure = setting.stiffness * jnp.maximum(overlap, 0)
    if me.lightness is not None and peer.lightness is not None:
        # Taken from the change in overlap, the force is right for a part of a step too.
        squeeze = jnp.maximum(overlap, 0) - jnp.maximum(overlap + parting * setting.dt, 0)
        damping = _damping(setting, me.lightness + peer.lightness) * (1 / setting.dt)
        push += jnp.where(overlap > -rubbing_gap(setting), damping * squeeze, 0)
    force = tuple(-push * n for n in normal)
    coefficient = setting.physics.contact_friction
    if coefficient is None or me.give is None or peer.give is None:
        return force
    arm = tuple(component * (1 / reach) for component in offset)
    rolled = _cross(add(me.swirl, peer.swirl), arm)
    slip = tuple(v - parting * n - r for v, n, r in zip(relative, normal, rolled, strict=True))
    # Over a bounce the dashpot adds up to nothing, so the spring alone gives the normal impulse.
    share = share_within(slip, coefficient * pressure, 1 / (me.give + peer.give))
    friction = tuple(share * s for s in slip)
    return add(force, friction) + _cross(arm, friction)


def _damping(setting: Setting, lightness: Array) -> Array:
    """The dashpot that gives the restitution. Its last term makes up for the steps."""
    assert setting.physics.restitution is not None
    loss = -jnp.log(jnp.maximum(setting.physics.restitution, LEAST_RESTITUTION))
    ratio, k = loss / jnp.sqrt(loss**2 + jnp.pi**2), setting.stiffness
    root = jnp.where(k > 0, jnp.sqrt(jnp.where(k > 0, k, 1)), 0)
    return 2 * ratio * root * inverse_root(lightness) - ratio**2 * k * setting.dt


def _inverse_distance(offset: Vector, reach: Array) -> Array:
    distance2 = squared_length(offset)
    return inverse_root(jnp.where(distance2 > 1e-12 * reach**2, distance2, reach**2))


def _cross(a: Vector, b: Vector) -> Vector:
    """The cross product. Two components are x and y, and one is z."""
    if len(a) == 1:
        return -a[0] * b[1], a[0] * b[0]
    if len(a) == 2:
        return (a[0] * b[1] - a[1] * b[0],)
    return tuple(a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3))
