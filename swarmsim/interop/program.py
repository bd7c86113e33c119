"""An environment's compiled calls, over a batch of copies, and the keys of their episodes."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray, UInt32

from swarmsim.core.env import Env
from swarmsim.interop.bundles import Bundler
from swarmsim.interop.episodes import Report, advance, begin
from swarmsim.interop.formats import FORMATS, formatted_space
from swarmsim.kernels.abilities import compiler_options
from swarmsim.run.restart import choose
from swarmsim.world import World
from swarmsim.world.spaces import Box

KeyData = UInt32[Any, "2"]  # crosses into compiled code faster than a typed key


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


class State(NamedTuple):
    """All copies after a step or a reset, in few arrays."""

    playing: list[Array]
    obs: Array
    news: list[Array]
    """The rest of the report, which `Program.news` parts."""


class Program:
    """Keys split as in `rollout`."""

    def __init__(self, env: Env, obs_format: str):
        def start(root: KeyData, copy: Array, episode: Array) -> tuple[Playing, Report]:
            reset_key, key = jax.random.split(_episode_key(root, copy, episode))
            world, report = begin(env, reset_key, obs_format)
            return Playing(world, jax.random.key_data(key)), report

        def go_on(now: Playing, action: Array) -> tuple[Playing, Report]:
            key, _, step_key = jax.random.split(_typed(now.key), 3)
            world, report, _ = advance(env, now.world, action, step_key, obs_format)
            return Playing(world, jax.random.key_data(key)), report

        def joined(now: Playing, report: Report) -> State:
            news = self.news.join(report._replace(obs=None))
            return State(self._playing.join(now), report.obs, news)

        def step(playing: list[Array], action: Array) -> State:
            return joined(*go_on(self._playing.part(playing), action))

        def hold(held: Array, before: State, after: State) -> State:
            news = self.news.part(before.news)
            unpaid = self.news.join(news._replace(reward=jnp.zeros_like(news.reward)))
            return choose(held, before._replace(news=unpaid), after)

        def central_obs(world: World) -> Array | None:
            view = env.central_obs(world)
            return None if view is None else FORMATS[obs_format](view).astype(jnp.float32)

        zero = np.zeros((), np.uint32)
        first, _ = jax.eval_shape(start, np.zeros(2, np.uint32), zero, zero)
        # A step may widen the type of a part's state, so it is the model.
        playing, report = jax.eval_shape(go_on, first, env.action_space.idle(env.n_agents))
        self._playing, self.news = Bundler(playing), Bundler(report._replace(obs=None))
        central = jax.eval_shape(central_obs, playing.world)
        self.platform = jax.default_backend()
        self.has_masks = report.action_mask is not None
        self.info_names = list(report.info)
        self.observation_space = formatted_space(env.observation_space, obs_format)
        self.central_space = None if central is None else Box(-np.inf, np.inf, central.shape)
        self.begin = jax.jit(jax.vmap(lambda *keys: joined(*start(*keys)), (None, 0, 0)))
        self.step = jax.jit(jax.vmap(step), compiler_options=compiler_options())
        self.worlds = jax.jit(lambda playing: self._playing.part(playing).world)
        self.central_obs = jax.jit(lambda playing: jax.vmap(central_obs)(self.worlds(playing)))
        self.hold, self.choose = jax.jit(jax.vmap(hold)), _choose


_choose = jax.jit(jax.vmap(choose))


def _typed(data: KeyData) -> PRNGKeyArray:
    return jax.random.wrap_key_data(data, impl="threefry2x32")


def _episode_key(root: KeyData, copy: Any, episode: Any) -> PRNGKeyArray:
    return jax.random.fold_in(jax.random.fold_in(_typed(root), copy), episode)
