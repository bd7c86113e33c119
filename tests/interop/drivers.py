"""Each adapter, driven through its library's own API, with results as (swarm, agent, ...) arrays.

After a step, a batched driver's `restart` gives the next episode's first observation.
"""

from typing import NamedTuple

import jax
import numpy as np
import pytest

from swarmsim import interop


class Seen(NamedTuple):
    obs: np.ndarray
    """What the step led to, before any restart."""
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    info: dict


def named(team):
    return {f"agent_{i}": row for i, row in enumerate(team)}


def stacked(rows):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *rows)


def one_swarm(by_agent):
    return stacked([stacked(by_agent[name] for name in named(range(len(by_agent))))])


class PettingZoo:
    copies = 1

    def __init__(self, env, copies=1):
        self.adapter = interop.to_pettingzoo(env)

    def reset(self, seed):
        return one_swarm(self.adapter.reset(seed=seed)[0])

    def step(self, actions):
        return Seen(*map(one_swarm, self.adapter.step(named(actions[0]))))


def _team_step(obs, reward, terminated, truncated, info):
    own = [info[f"agents/{name}"] for name in ("reward", "terminated", "truncated")]
    np.testing.assert_allclose(reward, own[0].mean(-1), atol=1e-6)
    assert (terminated == own[1].all(-1)).all()
    assert (truncated == own[2].all(-1)).all()
    return Seen(obs, *own, info)


class Gymnasium:
    copies = 1

    def __init__(self, env, copies=1):
        self.adapter = interop.to_gymnasium(env)

    def reset(self, seed):
        return self.adapter.reset(seed=seed)[0][None]

    def step(self, actions):
        return stacked([_team_step(*self.adapter.step(actions[0]))])


class GymnasiumVector:
    def __init__(self, env, copies=2):
        self.adapter, self.copies = interop.to_gymnasium_vector(env, copies), copies

    def reset(self, seed):
        return self.adapter.reset(seed=seed)[0]

    def step(self, actions):
        return _team_step(*self.adapter.step(actions))

    def restart(self):
        return self.adapter.step(self.adapter.action_space.sample())[0]


class JaxMarl:
    copies = 1

    def __init__(self, env, copies=1):
        self.adapter, self.state, self.key = interop.to_jaxmarl(env), None, jax.random.key(0)

    def reset(self, seed):
        reset_key, self.key = jax.random.split(interop.episode_key(seed))
        obs, self.state = self.adapter.reset(reset_key)
        return one_swarm(obs)

    def step(self, actions):
        key, _, step_key = jax.random.split(self.key, 3)
        result = self.adapter.step_env(step_key, self.state, named(actions[0]))
        self.key, (obs, self.state, reward, done, info) = key, result
        info = stacked([info])
        assert done.pop("__all__") == one_swarm(done).all()
        assert (one_swarm(done) == info["terminated"] | info["truncated"]).all()
        assert (one_swarm(obs) == info["final_observation"]).all()
        return Seen(one_swarm(obs), one_swarm(reward), info["terminated"], info["truncated"], info)


class TorchRl:
    def __init__(self, env, copies=2):
        self.adapter, self.copies = interop.to_torchrl(env, copies), copies

    def reset(self, seed):
        self.adapter.set_seed(seed)
        return self.adapter.reset()["agents", "observation"].numpy()

    def step(self, actions):
        from tensordict import TensorDict

        data = TensorDict({"agents": {"action": actions}}, [self.copies])
        self.last = self.adapter.step(data)["next"]
        own = self.last["agents"]
        for flag in ("done", "terminated", "truncated"):
            assert (self.last[flag] == own[flag].all(1)).all()
        numbers = [own[name][..., 0].numpy() for name in ("reward", "terminated", "truncated")]
        info = {name: value[..., 0].numpy() for name, value in own["info"].items()}
        return Seen(own["observation"].numpy(), *numbers, info)

    def restart(self):
        return self.adapter.maybe_reset(self.last.clone())["agents", "observation"].numpy()


class Sb3:
    def __init__(self, env, copies=2):
        self.adapter, self.copies = interop.to_sb3(env, copies), copies

    def reset(self, seed):
        self.adapter.seed(seed)
        return self._by_swarm(self.adapter.reset())

    def step(self, actions):
        self.obs, reward, done, infos = self.adapter.step(np.concatenate(actions))
        obs = [i.pop("terminal_observation", o) for i, o in zip(infos, self.obs, strict=True)]
        truncated = np.array([info.pop("TimeLimit.truncated", False) for info in infos])
        assert not (truncated & ~done).any()
        seen = Seen(np.stack(obs), reward, done & ~truncated, truncated, stacked(infos))
        return jax.tree.map(self._by_swarm, seen)

    def restart(self):
        return self._by_swarm(self.obs)

    def _by_swarm(self, slots):
        return slots.reshape(self.copies, -1, *slots.shape[1:])


ALL = PettingZoo, Gymnasium, GymnasiumVector, JaxMarl, TorchRl, Sb3


def through(*drivers):
    """Run a test on these drivers. Those that need more than the `test` extra are slow."""
    heavy = JaxMarl, TorchRl, Sb3
    cases = [pytest.param(d, marks=pytest.mark.slow if d in heavy else ()) for d in drivers]
    return pytest.mark.parametrize("driver_type", cases)
