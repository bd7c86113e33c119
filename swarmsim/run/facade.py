"""The calling convention in which the environment is the state."""

import math
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from swarmsim.base import checks
from swarmsim.base.parts import Part
from swarmsim.core.endings import retire_the_done
from swarmsim.core.env import Env, Step
from swarmsim.core.registry import make
from swarmsim.core.step import act
from swarmsim.kernels.meshes import unsplit
from swarmsim.run.restart import restart_if
from swarmsim.world import World
from swarmsim.world.placement import place

STEP_TAG = 0xFACADE  # sets the steps' keys apart from those that the reset draws


class State(NamedTuple):
    """The agents' bodies. In a batch, each array has the batch's axes first."""

    pos: Float[Array, "N 3"]
    vel: Float[Array, "N 3"]
    ang_vel: Float[Array, "N 3"]
    rad: Float[Array, " N"]
    mass: Float[Array, " N"]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `pos`."""
        return self.pos.shape

    @property
    def N(self) -> int:
        """How many agents each environment has."""
        return self.shape[-2]

    @property
    def dim(self) -> int:
        """How many coordinates a position has."""
        return self.shape[-1]

    @property
    def batch_size(self) -> int:
        """How many environments there are."""
        return math.prod(self.shape[:-2])


class System(NamedTuple):
    """The physics' clock."""

    step_count: Int[Array, ""]
    """Physics frames since the reset."""
    dt: Float[Array, ""] | None
    """The length of a frame; None where there is no physics."""

    @property
    def time(self) -> Float[Array, ""] | None:
        """The simulated time since the reset."""
        return None if self.dt is None else self.step_count * self.dt


class Episode(NamedTuple):
    checkpoint: World
    moved: World
    """The bodies have come this far since the checkpoint. It is not settled."""
    latest: Step
    """What has come of the action since the checkpoint."""
    key: PRNGKeyArray


class Environment(Part):
    """A core environment together with its episode. Methods take it as their first argument."""

    core: Env
    """The environment itself, which holds no state."""
    episode: Episode | None = None
    """All that changes; None before the first reset."""
    _batch: Bool[np.ndarray, "..."] = eqx.field(default_factory=lambda: np.zeros((), bool))
    """A scalar, so that `jax.vmap` gives it the shape of the batch."""

    @classmethod
    def create(cls, name: str, /, **settings: Any) -> Environment:
        """A registered environment, still to be reset."""
        return cls(make(name, **settings))

    @staticmethod
    def reset(env: Environment, key: PRNGKeyArray) -> Environment:
        """A new episode."""
        return Environment(env.core, _begin(env.core, None, key))

    @staticmethod
    def reset_if_done(env: Environment, done: Any, key: PRNGKeyArray) -> Environment:
        """`reset` if `done`, which may be traced, and otherwise `env` as it is."""
        if jnp.shape(done):
            raise ValueError(
                f"done must be one boolean, got shape {jnp.shape(done)}; pass env.done(env), "
                "and map over a batch with jax.vmap"
            )
        return Environment(env.core, _restart(env.core, env._started(), jnp.bool(done), key))

    @staticmethod
    def place(env: Environment, **state: Any) -> Environment:
        """Set what `swarmsim.place` can, such as `pos`; zero the applied torque; checkpoint."""
        world = place(env.world, **state)
        return Environment(env.core, _begin(env.core, world, env._started().key))

    @staticmethod
    def checkpoint(env: Environment, action: Any = None) -> Environment:
        """Start an action: rewards are measured from here."""
        *_, latest, key = env._started()
        world = retire_the_done(latest.world.unlatched())
        latest = latest._replace(world=world, reward=jnp.zeros_like(latest.reward))
        return Environment(env.core, Episode(world, world, latest, key))

    @staticmethod
    def step(env: Environment, action: Any) -> Environment:
        """One physics frame. Where actions are not made of frames, one whole action."""
        return env._act(action, 1, not env.core.dynamics.n_frames)

    @staticmethod
    def observation(env: Environment) -> Float[Array, "N ..."]:
        """What each agent sees now."""
        return env._started().latest.obs

    @staticmethod
    def reward(env: Environment) -> Float[Array, " N"]:
        """The reward since the last checkpoint."""
        return env._started().latest.reward

    @staticmethod
    def info(env: Environment) -> dict[str, Any]:
        """The `info` of the latest action; zeros before the first."""
        return dict(env._started().latest.info)

    @staticmethod
    def terminated(env: Environment) -> Bool[Array, ""]:
        """Whether every agent has reached a true end."""
        return env.info(env)["terminated"].all(-1)

    @staticmethod
    def truncated(env: Environment) -> Bool[Array, ""]:
        """Whether the episode is over, and some agent ran out of time."""
        return env.done(env) & ~env.terminated(env)

    @staticmethod
    def done(env: Environment) -> Bool[Array, ""]:
        """Whether the episode is over."""
        return env._started().latest.done.all(-1)

    @property
    def world(self) -> World:
        """The core's state."""
        return self._started().latest.world

    @property
    def state(self) -> State:
        """The agents' bodies, to read."""
        body = self.world.body
        return State(body.center, body.velocity, body.spin, body.radius, body.mass)

    @property
    def system(self) -> System:
        """The physics' clock, to read."""
        physics = self.core.dynamics.physics
        return System(self.world.frame_count, None if physics is None else physics.dt)

    @property
    def env_params(self) -> Mapping[str, Any]:
        """The settings and, after a reset, "objective", "applied_action" and "prev_potential"."""
        params = dict(self.core.recipe.stored) if self.core.recipe else {}
        if self.episode is not None:
            params["objective"] = self.world.objectives
            params["applied_action"] = self.world.body.drive[..., : self.action_space_size]
            params["prev_potential"] = self._each(_checkpointed_potential)
        return MappingProxyType(params)

    @property
    def num_envs(self) -> int:
        """How many environments `jax.vmap` has put in this one; 1 inside the mapped function."""
        return self._batch.size

    @property
    def max_num_agents(self) -> int:
        """How many agents each environment has."""
        return self.core.n_agents

    @property
    def num_objectives(self) -> int:
        """How many objectives each environment has."""
        return self.core.layout.n_objectives

    @property
    def n_lidar_rays(self) -> int:
        """How many bins a scan has."""
        return self.core.lidar.rays

    @property
    def action_space_shape(self) -> tuple[int, ...]:
        """The shape of one agent's action."""
        return self._agents_shape(lambda core: core.action_space.idle(core.n_agents))

    @property
    def action_space_size(self) -> int:
        """How many numbers one agent's action has."""
        return math.prod(self.action_space_shape)

    @property
    def observation_space_size(self) -> int:
        """How many numbers one agent's observation has."""
        return math.prod(self._agents_shape(lambda core: core.reset(jax.random.key(0))[0]))

    def _each(self, function: Callable[[Environment], Array]) -> Array:
        """`function` of this environment, or of each one in this batch."""
        for _ in self._batch.shape:
            function = eqx.filter_vmap(function)
        return function(self)

    def _agents_shape(self, of_team: Callable[[Env], Array]) -> tuple[int, ...]:
        rows = jax.eval_shape(lambda: self._each(lambda env: of_team(env.core)))
        return rows.shape[self._batch.ndim + 1 :]

    def _started(self) -> Episode:
        if self.episode is None:
            raise ValueError("this environment has not been reset; call env = env.reset(env, key)")
        return self.episode

    def _act(self, action: Any, n_frames: int, checkpoint: bool) -> Environment:
        if self.world.group.ndim != 1:
            raise ValueError("this is a batch of environments; step it with jax.vmap")
        action = self.core.action_space.parse(action, self.max_num_agents)
        return Environment(self.core, _act(self, action, n_frames, checkpoint))


def advance_action(
    env: Environment, action: Any, skip_frames: int = 0
) -> tuple[Environment, Bool[Array, ""], Bool[Array, ""]]:
    """Checkpoint, then hold `action` for `1 + skip_frames` frames, or until the frame limit.

    Returns the environment, and whether it has terminated and been truncated.
    """
    env = env._act(action, 1 + checks.count("skip_frames", skip_frames), checkpoint=True)
    return env, env.terminated(env), env.truncated(env)


@eqx.filter_jit
@unsplit
def _begin(core: Env, world: World | None, key: PRNGKeyArray) -> Episode:
    obs, world = core.begin(core.init(key) if world is None else world.unlatched(), key)
    idle = core.action_space.idle(core.n_agents)
    shapes = eqx.filter_eval_shape(core.step, world, idle, key)
    blank = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes)
    info = {**blank.info, "terminated": world.terminated, "truncated": world.truncated}
    return Episode(world, world, Step(obs, world, blank.reward, world.done, info), key)


@eqx.filter_jit
@unsplit
def _restart(core: Env, episode: Episode, done: Bool[Array, ""], key: PRNGKeyArray) -> Episode:
    return restart_if(done, lambda: _begin(core, None, key), episode)


def _checkpointed_potential(env: Environment) -> Float[Array, " N"]:
    return env.core.potential(env._started().checkpoint)


@eqx.filter_jit
@unsplit
def _act(env: Environment, action: Array, n_frames: int, checkpoint: bool) -> Episode:
    start, moved, _, key = (env.checkpoint(env) if checkpoint else env)._started()
    step_key = jax.random.fold_in(jax.random.fold_in(key, STEP_TAG), start.step_count)
    return Episode(
        start, *act(env.core.drawn(start), start, moved, action, step_key, n_frames), key
    )
