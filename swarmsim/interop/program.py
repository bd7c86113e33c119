"""An environment's compiled calls, over a batch of copies, and the keys of their episodes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray, UInt32

from swarmsim.core.env import Env
from swarmsim.interop.episodes import Report, advance, begin
from swarmsim.interop.formats import FORMATS, formatted_space
from swarmsim.kernels.abilities import compiler_options
from swarmsim.run.restart import choose
from swarmsim.world import World
from swarmsim.world.spaces import Box

KeyData = UInt32[Any, "2"]  # crosses into compiled code faster than a typed key
State = tuple[list[Array], Report]


def episode_key(seed: int, copy: int = 0, episode: int = 0) -> PRNGKeyArray:
    """The key with which `rollout` replays an episode of an adapter that was reset with `seed`."""
    return _episode_key(draw_root(generator(seed)), copy, episode)


def generator(seed: int | None) -> np.random.Generator:
    """The same stream as Gymnasium's `np_random` has for this seed."""
    if seed is not None and not (isinstance(seed, int | np.integer) and seed >= 0):
        raise ValueError(f"the seed must be a whole number from 0 up, or None; got {seed!r}")
    return np.random.default_rng(seed)


def draw_root(rng: np.random.Generator) -> KeyData:
    """The key from which the episodes of every copy descend."""
    return rng.integers(2**32, size=2, dtype=np.uint32)


class Playing(NamedTuple):
    world: World
    key: KeyData


class Program:
    """State passes as a flat list, the cheapest form to pass. Keys split as in `rollout`."""

    def __init__(self, env: Env, obs_format: str):
        def start(root: KeyData, copy: Array, episode: Array) -> tuple[Playing, Report]:
            reset_key, key = jax.random.split(_episode_key(root, copy, episode))
            world, report = begin(env, reset_key, obs_format)
            return Playing(world, jax.random.key_data(key)), report

        def step(leaves: list[Array], action: Array) -> tuple[Playing, Report]:
            now = self._layout.unflatten(leaves)
            key, _, step_key = jax.random.split(_typed(now.key), 3)
            world, report, _ = advance(env, now.world, action, step_key, obs_format)
            return Playing(world, jax.random.key_data(key)), report

        def central_obs(leaves: list[Array]) -> Array | None:
            view = env.central_obs(self.worlds(leaves))
            return None if view is None else FORMATS[obs_format](view).astype(jnp.float32)

        zero = np.zeros((), np.uint32)
        playing, report = jax.eval_shape(start, np.zeros(2, np.uint32), zero, zero)
        self._layout: Any = jax.tree.structure(playing)
        central = jax.eval_shape(central_obs, jax.tree.leaves(playing))
        self.platform = jax.default_backend()
        self.has_masks = report.action_mask is not None
        self.info_names = list(report.info)
        self.observation_space = formatted_space(env.observation_space, obs_format)
        self.central_space = None if central is None else Box(-np.inf, np.inf, central.shape)
        self.begin = jax.jit(jax.vmap(_flattening(start), (None, 0, 0)))
        self.step = jax.jit(jax.vmap(_flattening(step)), compiler_options=compiler_options())
        self.central_obs = jax.jit(jax.vmap(central_obs))
        self.choose = _choose

    def worlds(self, leaves: list[Array]) -> World:
        return self._layout.unflatten(leaves).world


_choose = jax.jit(jax.vmap(choose))


def _flattening(function: Callable[..., tuple[Playing, Report]]) -> Callable:
    def flat(*args: Any) -> State:
        playing, report = function(*args)
        return jax.tree.leaves(playing), report

    return flat


def _typed(data: KeyData) -> PRNGKeyArray:
    return jax.random.wrap_key_data(data, impl="threefry2x32")


def _episode_key(root: KeyData, copy: Any, episode: Any) -> PRNGKeyArray:
    return jax.random.fold_in(jax.random.fold_in(_typed(root), copy), episode)
