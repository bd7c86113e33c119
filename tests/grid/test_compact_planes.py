"""Planes of bytes say what planes of floats say."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import swarmsim as ss
from swarmsim.observations import grid
from swarmsim.observations.views import MapView, View

KEY = jax.random.key(0)


def test_bytes_hold_the_same_planes_and_give_the_same_features():
    env = ss.make("comm-coverage", grid=35, n_obstacles=30, sense_free=True, obs_dtype="uint8")
    assert env.spec()["obs_dtype"] == "uint8"

    @jax.jit
    def seen(key):
        obs, world = env.reset(key)
        floats = env.obs.replace(dtype="float32").agent_obs(world, env.context(world, world))
        return [(o, View().features(o), MapView(1).features(o)) for o in (obs, floats)]

    compact, floats = seen(KEY)
    assert [array.dtype for array in compact[::2]] == [jnp.uint8, floats[2].dtype]
    for ours, theirs in zip(compact, floats, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_what_bytes_cannot_hold_is_refused(monkeypatch):
    class Telling(ss.Mission):
        def observe(self, world, state):
            return (jnp.full((world.n_agents, 1), 0.5),)

    env = ss.GridEnv(obs=ss.GridObs("own_pos", dtype="uint8"), mission=Telling())
    with pytest.raises(ValueError, match="mission adds numbers"):
        env.reset(KEY)
    monkeypatch.setitem(grid._CHANNELS, "heat", grid.Channel(lambda world, *_: world.wall / 2))
    with pytest.raises(ValueError, match="'heat' may hold any number"):
        ss.GridObs("heat", dtype="uint8")
    with pytest.raises(ValueError, match="obs_dtype"):
        ss.make("comm-coverage", obs_dtype="int8")
