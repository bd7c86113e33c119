"""One step: forces change velocities, then velocities move bodies.

A step is a frame, or an equal share of one. Each coordinate is an array of its own, over the
agents and then the objects, which is what XLA vectorises best. Positions are shifts from an origin
that is fixed for the action, so that float32 resolves slow motion anywhere. While no body leaves
its plane, the vectors have no z at all.
"""

import abc
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from swarmsim.base.checks import Coefficient
from swarmsim.base.parts import Part
from swarmsim.physics.model import Physics
from swarmsim.physics.walls import Leeway, Walls

type Vector = tuple[Float[Array, " N"], ...]

LONGEST_STRIDE = 0.35  # along an axis, in radii: wall cells stop what moves less in a step


class Motion(NamedTuple):
    """What a step changes."""

    shift: Vector
    velocity: Vector
    spin: Vector
    facing: Vector
    """The cosine and sine of the heading, and the angle turned; empty if there is no heading."""
    fade: Float[Array, ""]
    """How much of the drive at the start of the action is still in the applied one."""
    leeway: Leeway = None


class Load(NamedTuple):
    """What other bodies do to each body."""

    force: Vector
    torque: Vector
    """About x, y and z; empty without friction."""


class Footing(Part):
    """How a kind of body meets the floor, and what its drive does there."""

    inertia: ClassVar[float]
    """In m r²."""
    is_round: ClassVar[bool] = False
    """Whether it is a sphere. Any other body is upright, so that heights do not matter to it."""

    @abc.abstractmethod
    def kick(self, setting: Setting, motion: Motion, load: Load, drive: Vector) -> Motion:
        """The velocity, spin, height and facing after one step."""

    @abc.abstractmethod
    def limits(
        self, physics: Physics, mass: Float[Array, " N"], drive: Vector
    ) -> tuple[Coefficient, Coefficient]:
        """The most that `drive` can accelerate a body, and the top speed to which it takes one.

        Contacts are not looked for until that acceleration could have brought one about.
        """


class Kinds(eqx.Module):
    """What the bodies are: agents first, and then any objects."""

    n_agents: int = eqx.field(static=True)
    agents: Footing
    objects: Footing | None

    def each(self, ids: Int[Array, "..."], of: Callable[[Footing], Any]) -> Any:
        """`of(footing)`, with the footing of each of these bodies."""
        if self.objects is None:
            return of(self.agents)
        choose = partial(jnp.where, ids < self.n_agents)
        return jax.tree.map(choose, of(self.agents), of(self.objects))

    @property
    def all_round(self) -> bool:
        return self.agents.is_round and (self.objects is None or self.objects.is_round)

    def level(self, offset: Vector, ids: Array, peers: Array) -> Vector:
        """`offset` between bodies, without its height unless both are spheres."""
        if len(offset) == 2 or self.all_round:
            return offset
        return (*offset[:2], jnp.where(jnp.maximum(ids, peers) < self.n_agents, offset[2], 0))


class Setting(NamedTuple):
    """What stays fixed for an action."""

    physics: Physics
    kinds: Kinds
    substeps: Int[Array, ""]
    dt: Float[Array, ""]
    """The length of a step."""
    stiffness: Float[Array, ""]
    stride: Float[Array, ""]
    """About the most that any body moves in a step."""
    gain: Float[Array, " N"]
    """The most speed that each body's drive can add in the action."""
    rounding: Float[Array, ""]
    """The most that an offset between two rounded positions is off."""
    origin: Vector
    """x and y at the start, and the z at which each body rests on the floor."""
    radius: Float[Array, " N"]
    mass: Float[Array, " N"]
    absent: Bool[Array, " N"] | None
    request: Vector
    first_drive: Vector
    walls: Walls

    @property
    def ids(self) -> Int[Array, " N"]:
        return jnp.arange(len(self.radius), dtype="int32")

    def drive(self, fade: Float[Array, ""]) -> Vector:
        return tuple(
            r + fade * (d - r) for r, d in zip(self.request, self.first_drive, strict=True)
        )


def kick(setting: Setting, motion: Motion, load: Load, count: Int[Array, ""]) -> Motion:
    """The first half of the step that follows `count` others: the new velocities."""
    starts_frame = jax.lax.rem(count, setting.substeps) == 0
    fade = motion.fade * jnp.where(starts_frame, 1 - setting.physics.smoothing, 1)
    drive = setting.drive(fade)
    motion = setting.kinds.each(setting.ids, lambda kind: kind.kick(setting, motion, load, drive))
    return motion._replace(fade=fade)


def take_step(setting: Setting, motion: Motion, load: Load, count: Int[Array, ""]) -> Motion:
    """Take the step that follows `count` others in this action."""
    motion = kick(setting, motion, load, count)
    velocity = motion.velocity[:2]
    if setting.walls.obstacles is not None:  # only bodies placed inside each other get so fast
        top = LONGEST_STRIDE * setting.radius / setting.dt
        velocity = tuple(jnp.where(abs(v) < top, v, jnp.sign(v) * top) for v in velocity)
    free = (load.force[0] == 0) & (load.force[1] == 0)
    shift, velocity, leeway = setting.walls.drift(
        motion.shift[:2], velocity, setting.dt, free, motion.leeway
    )
    shift, velocity = shift + motion.shift[2:], velocity + motion.velocity[2:]
    return motion._replace(shift=shift, velocity=velocity, leeway=leeway)
