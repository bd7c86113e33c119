import numpy as np
import pytest
from interop.examples import KINDS, LIMIT, QUIT, STAY, UNEVEN

import swarmsim as ss
from swarmsim.interop import to_sb3

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def one_thread():
    """PyTorch's idle threads spin, which on a busy machine makes training many times slower."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def test_an_agent_that_finishes_early_sees_zeros_until_its_team_ends():
    from stable_baselines3.common.vec_env import VecMonitor

    slots = VecMonitor(to_sb3(UNEVEN, 2))
    slots.reset()
    obs, _, done, infos = slots.step(np.array([QUIT, QUIT, QUIT, STAY]))
    assert done.tolist() == [True, True, False, False]
    assert [info["TimeLimit.truncated"] for info in infos[:2]] == [False, False]
    assert not obs[2].any()
    for _ in range(LIMIT - 1):
        _, _, done, infos = slots.step(np.full(4, STAY))
    assert done.tolist() == [False, False, True, True]
    assert [info["TimeLimit.truncated"] for info in infos[2:]] == [False, True]
    assert [info["episode"]["r"] for info in infos[2:]] == [5, LIMIT]


def test_masks_are_offered_only_for_discrete_actions():
    slots = to_sb3(UNEVEN, 2)
    slots.reset()
    masks = UNEVEN.action_mask(slots.runner.world(1))
    np.testing.assert_array_equal(slots.env_method("action_masks", indices=[2, 3]), masks)
    assert slots.has_attr("action_masks")
    assert not to_sb3(KINDS["continuous"], 2).has_attr("action_masks")


def test_the_same_seed_trains_the_same_weights():
    from stable_baselines3 import PPO

    def weights(seed):
        model = PPO("MlpPolicy", to_sb3(KINDS["grid"], 2), n_steps=4, batch_size=24, seed=seed)
        return model.learn(48).policy.parameters_to_vector()

    first = weights(0)
    np.testing.assert_array_equal(weights(0), first)
    assert (weights(1) != first).any()


def test_ppo_beats_a_random_policy():
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import VecNormalize

    env = ss.make("swarmNavigator", N=2, num_objectives=2, box_size=6, max_steps=2500)
    slots = to_sb3(env, 32)
    normalized = VecNormalize(slots, norm_obs=False)
    model = PPO("MlpPolicy", normalized, n_steps=50, batch_size=400, n_epochs=4, seed=0)
    model.learn(64_000)

    def returns(policy):
        slots.seed(1)
        obs, total = slots.reset(), 0
        for _ in range(50):
            obs, reward, _, _ = slots.step(policy(obs))
            total += reward
        return total.reshape(32, 2).mean(1)

    rng = np.random.default_rng(0)
    learned = returns(lambda obs: model.predict(obs, deterministic=True)[0])
    random = returns(lambda obs: rng.uniform(-1, 1, (len(obs), 2)))
    gain = learned - random
    assert gain.mean() > 5 * gain.std() / np.sqrt(len(gain))
