"""One step through each adapter, with ready-made actions, for benchmarks to time.

Episodes restart as they end. A stepper returns once the results are ready. PettingZoo and
Gymnasium's `Env` hold one swarm, whatever `num_envs` is.
"""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from swarmsim import interop
from swarmsim.env import Env
from swarmsim.envs import AutoReset
from swarmsim.interop.actions import scaled, unit_space

Stepper = Callable[[], None]


def _actions(env: Env, num_envs: int) -> np.ndarray:
    actions = unit_space(env.action_space).sample(jax.random.key(0), num_envs * env.n_agents)
    return np.array(actions).reshape(num_envs, env.n_agents, *actions.shape[1:])


def _carrying(step: Callable[..., Any], state: Any, *inputs: Any) -> Stepper:
    """Map and compile `step`, and feed its second result, the state, back to it."""
    compiled = jax.jit(jax.vmap(step))

    def take_step() -> None:
        nonlocal state
        state = jax.block_until_ready(compiled(state, *inputs))[1]

    return take_step


def core(env: Env, num_envs: int) -> Stepper:
    """The yardstick: `jax.jit(jax.vmap(AutoReset(env).step))`, called from Python."""
    keys = jax.random.split(jax.random.key(0), num_envs)
    actions = jax.vmap(lambda team: scaled(env.action_space, team))(_actions(env, num_envs))
    return _carrying(AutoReset(env).step, jax.vmap(env.reset)(keys)[1], actions, keys)


def jaxmarl(env: Env, num_envs: int) -> Stepper:
    adapter, keys = interop.to_jaxmarl(env), jax.random.split(jax.random.key(0), num_envs)
    columns = jax.device_put(list(_actions(env, num_envs).swapaxes(0, 1)))
    actions = dict(zip(adapter.agents, columns, strict=True))
    _, state = jax.vmap(adapter.reset)(keys)
    return _carrying(lambda state, key, acts: adapter.step(key, state, acts), state, keys, actions)


def pettingzoo(env: Env, num_envs: int) -> Stepper:
    adapter = interop.to_pettingzoo(env)
    actions = dict(zip(adapter.possible_agents, _actions(env, 1)[0], strict=True))
    adapter.reset(seed=0)

    def take_step() -> None:
        adapter.step(actions)
        if not adapter.agents:
            adapter.reset()

    return take_step


def gymnasium(env: Env, num_envs: int) -> Stepper:
    adapter, action = interop.to_gymnasium(env), _actions(env, 1)[0]
    adapter.reset(seed=0)

    def take_step() -> None:
        if any(adapter.step(action)[2:4]):
            adapter.reset()

    return take_step


def gymnasium_vector(env: Env, num_envs: int) -> Stepper:
    adapter = interop.to_gymnasium_vector(env, num_envs)
    adapter.reset(seed=0)
    return _repeating(adapter.step, _actions(env, num_envs))


def sb3(env: Env, num_envs: int) -> Stepper:
    adapter = interop.to_sb3(env, num_envs)
    adapter.seed(0)
    adapter.reset()
    return _repeating(adapter.step, np.concatenate(_actions(env, num_envs)))


def _repeating(step: Callable[[np.ndarray], Any], actions: np.ndarray) -> Stepper:
    def take_step() -> None:
        step(actions)

    return take_step


def torchrl(env: Env, num_envs: int) -> Stepper:
    adapter = interop.to_torchrl(env, num_envs)
    adapter.set_seed(0)
    inputs = adapter.reset().set(adapter.action_key, _actions(env, num_envs))

    def take_step() -> None:
        results = adapter.step(inputs).pop("next")
        if adapter.runner.over.any():
            adapter.maybe_reset(results)

    return take_step


STEPPERS: dict[str, Callable[[Env, int], Stepper]] = {
    stepper.__name__: stepper
    for stepper in (core, pettingzoo, gymnasium, gymnasium_vector, jaxmarl, torchrl, sb3)
}
SINGLE = ("pettingzoo", "gymnasium")
"""The steppers that hold one swarm."""
