"""The order in which a reset and an action call an environment's parts.

A reset is `build`, then `begin`. An action is `advance`, which moves bodies and may be done in
pieces, then `settle`, which is everything that happens once. `env` is the episode's own, with any
randomised settings drawn.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from swarmsim.comms.topology import among_the_living
from swarmsim.core import endings
from swarmsim.core.faults import Fault
from swarmsim.missions.grouped import assign_groups
from swarmsim.observations.builder import append
from swarmsim.sensors.context import StepCtx, derive, key_for
from swarmsim.world import World
from swarmsim.world.state import by_agent

if TYPE_CHECKING:
    from swarmsim.core.env import Env

# Folded into a key, each gives draws of its own: `fold_in(key, 1)` is also `split(key)[1]`.
MEMORY_TAG, STEER_TAG, MOTION_TAG, TASK_TAG, SENSE_TAG = (
    0x3E3021,
    0x57EE2,
    0x307104,
    0x7A5C,
    0x5E45E,
)
KEEPABLE = ("seen_by", "comm_graph")


class Step(NamedTuple):
    """What an action gives. All but `world` and `info` have a row for each agent."""

    obs: Float[Array, "N ..."]
    world: World
    reward: Float[Array, " N"]
    done: Bool[Array, " N"]
    info: dict[str, Any]


def build(env: Env, key: PRNGKeyArray) -> World:
    """A new world, not yet sensed."""
    dynamics, mission, n = env.dynamics, env.mission, env.n_agents
    world = env.layout.build(key).replace(
        planar=not dynamics.rolling, group=assign_groups(mission, jax.random.fold_in(key, 1), n)
    )
    if mission.can_fail or any(fault.can_fail for fault in env.faults):
        world = world.replace(failed=jnp.zeros(n, bool))
    for fault, own_key in _faults(env, "arrange", key):
        world = fault.arrange_world(own_key, world)
    world = endings.start(mission, dynamics.prepare(world, env.requires))
    world = dynamics.init(jax.random.fold_in(key, MOTION_TAG), world)
    world = _with_cells(mission.arrange_world(jax.random.fold_in(key, TASK_TAG), world))
    world = _start_maps(env, world)
    idle = env.action_space.idle(n)
    return world.replace(
        faults=tuple(fault.init_state(k, world, idle) for fault, k in _faults(env, "init", key)),
        mission=mission.init_state(jax.random.fold_in(key, 2), world),
    )


def begin(env: Env, world: World, key: PRNGKeyArray) -> tuple[Float[Array, "N ..."], World]:
    """Sense a new or rearranged world, and start its maps, radio and stateful terms from there."""
    left_out = tuple(name for name in world.left_out if name == "mission")
    world = _start_maps(env, world.replace(left_out=left_out))
    ctx = context(env, world, world, key)
    memory_key = jax.random.fold_in(key, MEMORY_TAG)
    world = world.replace(memory=env.mission.init_memory(memory_key, world, ctx))
    return observe(env, world, ctx, key), world


def act(
    env: Env, start: World, world: World, action: Array, key: PRNGKeyArray, n_frames: int | None
) -> tuple[World, Step]:
    """Carry `world` on under `action`, and settle all that has happened since `start`.

    The first result is the world before it was settled, from which the same action may go on.
    """
    action, invalid = env.action_space.screen(action)
    states = []
    for (fault, own_key), state in zip(_faults(env, "disturb", key), start.faults, strict=True):
        action, state = fault.disturb(action, state, own_key)
        states.append(state)
    action = env.mission.steer(start, action, start.mission, jax.random.fold_in(key, STEER_TAG))
    action, invalid = _unless_retired(start, (action, invalid))
    moved = advance(env, world.replace(faults=tuple(states)), action, key, n_frames)
    step = settle(env, start, moved, action, key)
    return moved, step._replace(info={**step.info, "invalid_action": invalid})


def advance(
    env: Env, world: World, action: Array, key: PRNGKeyArray, n_frames: int | None
) -> World:
    """Move bodies and latch contacts, for one action or for `n_frames`. Nothing else."""
    dynamics = env.dynamics if n_frames is None else env.dynamics.for_frames(n_frames)
    if env.mission.extra_actions:
        action, _ = dynamics.action_space.screen(action)
    key = jax.random.fold_in(jax.random.fold_in(key, MOTION_TAG), world.frame_count)
    moved = _like(world, dynamics.advance(world, action, key), "the dynamics' advance")
    return moved if dynamics.moves_by_cells else _with_cells(moved)


def settle(env: Env, start: World, moved: World, action: Array, key: PRNGKeyArray) -> Step:
    """Account for the action that took `start` to `moved`."""
    channel_key, mission_key = jax.random.split(key)
    mission = env.mission
    world = moved.replace(step_count=start.step_count + 1)
    rearranged = mission.move_world(world, jax.random.fold_in(key, TASK_TAG))
    if rearranged.body is not world.body:
        rearranged = _with_cells(rearranged)
    world = _like(world, rearranged, "the mission's move_world")
    for fault, own_key in _faults(env, "fail", key):
        if fault.can_fail:
            world = _failed(world, fault.failing(world, own_key))
    world = _deliver(env, env.maps.update(world) if env.maps else world, channel_key)

    ctx = context(env, start, world, key).replace(action=action)
    state = mission.update(start, world, ctx, world.mission, mission_key)
    world = world.replace(mission=_like(start.mission, state, "the mission's update"))
    if mission.can_fail:
        world = _failed(world, mission.failing(world, ctx, world.mission))
    world = endings.latch(mission, world, ctx)
    ctx = _with_endings(ctx, world)

    memory = mission.remember(start, world, action, ctx)
    world = world.replace(memory=_like(start.memory, memory, "each stateful term"))
    reward, terms = mission.reward(start, world, action, ctx, world.mission)
    reward = _like(world.body.radius, reward, "the mission's reward")
    reward, terms = _unless_retired(start, (reward, terms))
    shown = {name: getattr(world, name) for name in ("explored", *KEEPABLE, "overloaded")}
    info = {
        **{name: array for name, array in shown.items() if array is not None},
        "terminated": world.terminated,
        "truncated": world.truncated,
        "step_count": world.step_count,
        "reward_terms": terms,
        "metrics": mission.metrics(world, ctx, world.mission),
        **mission.report(world, ctx, world.mission, reward),
    }
    return Step(observe(env, world, ctx, key), world, reward, world.done, info)


def context(env: Env, prev: World, world: World, key: PRNGKeyArray | None) -> StepCtx:
    """The ctx for the step from `prev` to `world`, with no action yet."""
    ctx = derive(
        prev,
        world,
        env.requires,
        topology=env.topology,
        cover_r=env.cover_r,
        sensors=env.sensors,
        key=None if key is None else jax.random.fold_in(key, SENSE_TAG),
    )
    idle, out_of_frames = env.action_space.idle(env.n_agents), env.dynamics.out_of_frames(world)
    return _with_endings(ctx, world).replace(action=idle, out_of_frames=out_of_frames)


def observe(env: Env, world: World, ctx: StepCtx, key: PRNGKeyArray) -> Float[Array, "N ..."]:
    """What the agents make of the world, through any faults. The absent see zeros."""
    for fault, own_key in _faults(env, "corrupt", key):
        ctx = ctx.with_readings(fault.corrupt(ctx.readings, env.sensors_by_field, own_key))
    obs = append(env.obs.agent_obs(world, ctx), env.mission.observe(world, world.mission))
    return obs if world.absent is None else by_agent(world.absent, 0, obs)


def _faults(env: Env, hook: str, key: PRNGKeyArray) -> Iterator[tuple[Fault, PRNGKeyArray]]:
    """Each fault with a key for this hook, which stays the same as other kinds are added."""
    kinds = [type(fault).__name__ for fault in env.faults]
    for i, (fault, kind) in enumerate(zip(env.faults, kinds, strict=True)):
        yield fault, key_for(f"{hook} {kind} {kinds[:i].count(kind)}", key)


def _start_maps(env: Env, world: World) -> World:
    if env.maps:
        world = env.maps.start(world, env.requires)
    if "comm_graph" in env.requires:
        world = world.replace(comm_graph=jnp.zeros((world.n_agents,) * 2, bool))
    if env.radio is None:
        return world
    return world.replace(channel=env.radio.init(world, _outbox(env, world)))


def _deliver(env: Env, world: World, key: PRNGKeyArray) -> World:
    if env.radio is not None:
        _, state, edges = env.radio.deliver(world, _outbox(env, world), world.channel, key)
        edges = among_the_living(jnp.asarray(edges, bool), world)
        return world.replace(channel=state, comm_graph=edges)
    if world.comm_graph is not None:
        return world.replace(comm_graph=jnp.eye(world.n_agents, dtype=bool))
    return world


def _outbox(env: Env, world: World) -> Any:
    return env.maps.outbox(world, env.radio) if env.maps and env.shares_maps else None


def _with_cells(world: World) -> World:
    """`world` with each agent in the cell that holds its centre."""
    if world.lattice is None:
        return world
    return world.replace(body=world.body.replace(position=world.lattice.cells(world.body.center)))


def _failed(world: World, failing: Bool[Array, " N"]) -> World:
    return world.replace(failed=world.failed | failing & world.present)


def _with_endings(ctx: StepCtx, world: World) -> StepCtx:
    return ctx.replace(terminated=world.terminated, truncated=world.truncated, done=world.done)


def _unless_retired(world: World, rows: Any) -> Any:
    """Arrays with zeros in the rows of the retired."""

    def blank(array: Array) -> Array:
        if jnp.shape(array)[:1] != world.group.shape:
            return array
        return by_agent(world.retired, jnp.zeros_like(array), array)

    return rows if world.retired is None else jax.tree.map(blank, rows)


def _like(model: Any, tree: Any, source: str) -> Any:
    """`tree`, which a part returned, in the types of `model`. Other shapes are an error."""
    got, wanted = (
        {jax.tree_util.keystr(path): jnp.shape(leaf) for path, leaf in jax.tree.leaves_with_path(t)}
        for t in (tree, model)
    )
    for path in sorted(got.keys() | wanted.keys()):
        if got.get(path) != wanted.get(path):
            raise ValueError(
                f"what {source} returns must have the same shapes at every step, from the reset "
                f"on; {path or 'it'} should be {wanted.get(path, 'absent')}, "
                f"but is {got.get(path, 'absent')}"
            )
    return jax.tree.map(_in_type_of, model, tree)


def _in_type_of(model: Any, value: Any) -> Any:
    """Only a float's width follows the model: any other change of type could lose something."""
    both_real = all(jnp.issubdtype(jnp.result_type(a), jnp.floating) for a in (model, value))
    return jnp.asarray(value, jnp.result_type(model)) if both_real else value
