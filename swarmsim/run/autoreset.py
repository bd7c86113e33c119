"""Episodes that follow one another inside compiled code."""

from functools import partial
from typing import Any

import equinox as eqx
import jax
from jaxtyping import Array, PRNGKeyArray

from swarmsim.base.parts import Part
from swarmsim.core.env import Env, Step
from swarmsim.kernels.meshes import unsplit
from swarmsim.run.restart import restart_if
from swarmsim.world import World

RESET_TAG = 0xA070


class AutoReset(Part):
    """`env`, but a step that leaves every agent done returns a fresh episode's obs and world.

    Reward, `done` and `info` stay those of the step taken, and `info["final_observation"]` is
    the observation that it led to. All else is passed through to `env`.
    """

    env: Env

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)

    def replace(self, **changes: Any) -> AutoReset:
        return AutoReset(self.env.replace(**changes))

    def step(self, world: World, action: Any, key: PRNGKeyArray) -> Step:
        return _step(self.env, world, self.env.parse_action(world, action), key)

    play = step

    def with_horizon(self, n_actions: int | None) -> AutoReset:
        return AutoReset(self.env.with_horizon(n_actions))


@eqx.filter_jit
@unsplit
def _step(env: Env, world: World, action: Array, key: PRNGKeyArray) -> Step:
    step = env.play(world, action, key)
    fresh = partial(env.reset, jax.random.fold_in(key, RESET_TAG))
    obs, world = restart_if(step.done.all(), fresh, step[:2])
    return step._replace(obs=obs, world=world, info={**step.info, "final_observation": step.obs})
