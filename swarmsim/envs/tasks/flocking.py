"""Flocking: a flock follows a target among pillars, though only those near it can sense it."""

import math
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

import swarmsim as ss

SIGHT, PEERS = 8.0, 6
PILLAR_RADIUS, TARGET_SPEED = 1.5, 0.8
MUSTER = 40  # actions in which the target's course may spread, before a flock is to keep pace


class Flock(NamedTuple):
    joined: Bool[Array, " N"]
    """Who senses the target, or a peer that is joined."""
    total: Float[Array, ""]
    """The share that was joined and touching nobody, summed over the steps that count."""
    steps: Int[Array, ""]
    course: Float[Array, " 2"]
    """The target's first bearing, and the side to which it turns, each from 0 to 1."""
    velocity: Float[Array, " 2"]
    """The target's, over the last action."""


def joined(prev: ss.World, world: ss.World, action: Array, ctx: ss.StepCtx) -> Bool[Array, " N"]:
    return world.mission.joined


def keeping_up(prev: ss.World, world: ss.World, action: Array, ctx: ss.StepCtx) -> Array:
    """Minus the distance by which my move differed from the target's."""
    moved = world.body.center - prev.body.center - (world.objectives - prev.objectives)
    return -ss.length(moved[:, :2])


def closing_in(prev: ss.World, world: ss.World, action: Array, ctx: ss.StepCtx) -> Array:
    before, after = (ss.length((w.objectives - w.body.center)[:, :2]) for w in (prev, world))
    return before - after


def off_pace(prev: ss.World, world: ss.World, action: Array, ctx: ss.StepCtx) -> Array:
    """Without it, those unsure of the way slow down, and the flock stretches until it breaks."""
    speed = ss.length(world.body.velocity[:, :2])
    return (world.step_count > MUSTER) * jnp.abs(speed - TARGET_SPEED)


def apart(prev: ss.World, world: ss.World, action: Array, ctx: ss.StepCtx) -> Array:
    """The mean distance to my peers, as a share of my sight. An empty place counts as 1."""
    peers = ctx.neighbors.peers
    return jnp.where(peers.mask, ss.length(peers.offsets) / SIGHT, 1).mean(1)


class Boids(ss.Steering):
    """Reynolds's separation, alignment and cohesion. Those who sense the target make for it."""

    avoids = False

    def velocities(
        self, env: ss.Env, world: ss.World, memory: PyTree, key: PRNGKeyArray
    ) -> tuple[Float[Array, "N 2"], PyTree]:
        peers, target, pillars, _ = self.around(world, key, SIGHT)
        assert pillars is not None

        def away(things: ss.Nearest, room: float) -> Array:
            depth = jnp.where(things.mask, room - ss.length(things.offsets), 0).clip(0)
            return -(depth[..., None] * ss.toward(things.offsets)).sum(1)

        count, velocity = peers.mask.sum(1, keepdims=True).clip(1), world.body.velocity[:, :2]
        aligned = velocity + peers.velocities.sum(1) / count
        cruise = TARGET_SPEED * ss.toward(aligned, 0.2) + 0.1 * peers.offsets.sum(1) / count
        wish = cruise + 0.07 * target.offsets[:, 0]
        return wish + 0.8 * away(peers, 3.8) + away(pillars, PILLAR_RADIUS + 2.5), memory


class Flocking(ss.Task):
    """The target is the one objective. It leaves the flock's middle, and wanders in a wide arc."""

    seconds: Any = 0.2
    """The length of an action."""

    labels = {"joined": joined}  # noqa: RUF012
    baseline = Boids()
    training = {"agent_steps": 8e6, "discount": 0.97, "min_noise": 0.05}  # noqa: RUF012

    def arrange_world(self, key: PRNGKeyArray, world: ss.World) -> ss.World:
        return world.replace(objectives=world.objectives.at[0, :2].set(world.bounds.mean(0)))

    def init_state(self, key: PRNGKeyArray, world: ss.World) -> tuple:
        course, at_rest = jax.random.uniform(key, (2,)), jnp.zeros_like(world.objectives[0, :2])
        return Flock(world.alive, jnp.zeros(()), jnp.int32(0), course, at_rest)

    def move_world(self, world: ss.World, key: PRNGKeyArray) -> ss.World:
        (bearing, side), span = world.mission.course, jnp.diff(world.bounds[:, 0])[0]
        radius = jnp.where(side < 0.5, -1, 1) * 0.19 * span  # of a circle through the middle
        first = 2 * jnp.pi * bearing
        angles = jnp.array([first, first + world.step_count * self.seconds * TARGET_SPEED / radius])
        start, now = radius * jnp.stack([jnp.sin(angles), -jnp.cos(angles)], 1)
        target = world.bounds.mean(0) + now - start
        return world.replace(objectives=world.objectives.at[0, :2].set(target))

    def update(
        self, prev: ss.World, world: ss.World, ctx: ss.StepCtx, mstate: Flock, key: PRNGKeyArray
    ) -> Flock:
        peers = ctx.neighbors.peers

        def hop(found: tuple[Array, Array]) -> tuple[Array, Array]:
            return found[1], found[1] | (found[1][peers.ids] & peers.mask).any(1) & world.alive

        first = ctx.neighbors.objectives.mask[:, 0] & world.alive
        _, joined = jax.lax.while_loop(
            lambda found: (found[0] != found[1]).any(), hop, (~first, first)
        )
        counts = 2 * world.step_count > (self.max_steps or 0)
        total = mstate.total + counts * self.share(world, joined & ~ctx.collided)
        velocity = (world.objectives - prev.objectives)[0, :2] / self.seconds
        return Flock(joined, total, mstate.steps + counts, mstate.course, velocity)

    def success(self, world: ss.World, ctx: ss.StepCtx, mstate: Flock) -> Float[Array, ""]:
        return mstate.total / mstate.steps.clip(1)

    def annotations(self, world: ss.World, mstate: Flock) -> tuple:
        return (ss.Circle(world.objectives[0, :2], SIGHT, "target's range"),)


class FlockingObs(ss.ArrowObs):
    """My peers' mean velocity and place, the target's if I sense it, and the nearest pillar."""

    n_cues: ClassVar[int] = 5

    def cues(self, world: ss.World, ctx: ss.StepCtx) -> tuple[list[Array], list[Array]]:
        peers, target, pillars, _ = ctx.neighbors
        count = peers.mask.sum(1, keepdims=True).clip(1)
        flow = ss.own_frame(world, world.body.velocity[:, :2]) + peers.velocities.sum(1) / count
        pillar = self.nearness(world, pillars, PILLAR_RADIUS)[..., None] * ss.toward(
            pillars.offsets
        )
        lead = ss.own_frame(world, target.mask[:, :1] * world.mission.velocity)
        arrows = [flow, peers.offsets.sum(1) / count, lead, target.offsets[:, 0], pillar[:, 0]]
        return arrows, [target.mask[:, 0], peers.mask.mean(1)]


TERMS = (
    ss.RewardTerm("joined", 0.3, joined, requires="neighbors"),
    ss.RewardTerm("keeping_up", 0.5, keeping_up),
    ss.RewardTerm("closing_in", 1.0, closing_in),
    ss.RewardTerm("off_pace", -0.2, off_pace),
    ss.RewardTerm("apart", -0.5, apart, requires="neighbors"),
    ss.RewardTerm("crowding", -0.1, ss.terms.crowding(1.2)),
    ss.RewardTerm("collided", -0.5, ss.terms.collided),
)


@ss.passing_on(ss.task_robot, without=("object_shape", "object_friction"))
def flocking(*, N: int = 64, mass: Any = 1.0, max_steps: int | None = 400, **robot: Any) -> ss.Env:
    """A flock follows a moving target among pillars. Only those nearby sense the target."""
    scale = ss.Task.scale(N, 64)
    pillars = ss.Objects(round(40 * scale**2), PILLAR_RADIUS, 1e4)
    dynamics = ss.task_robot(1.0, pillars, **robot)
    side = 4.2 * math.ceil(math.sqrt(N))
    return ss.SwarmEnv(
        n_agents=N,
        dynamics=dynamics,
        obs=FlockingObs(peers=3),
        sensors=ss.Neighbors(PEERS, SIGHT),
        mission=Flocking(TERMS, max_steps, dynamics.physics.dt * dynamics.n_frames),
        spawn=ss.SpacedSpawn(side),
        num_objectives=1,
        box_size=130 * scale,
        box_padding=0,
        mass=mass,
    )
