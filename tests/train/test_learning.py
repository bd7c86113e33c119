import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import KEY

from swarmsim import (
    FixedSpawn,
    GridEnv,
    Mission,
    ObsBuilder,
    RandomKofN,
    RewardTerm,
    make,
    random_policy,
    rollout,
)
from swarmsim.missions import GroupedMission
from swarmsim.train import Run, evaluate, load_env, load_policy, train

SMALL = {"n_envs": 16, "rollout_steps": 16, "hidden": 16, "learning_rate": 1e-2}


@pytest.mark.slow
def test_a_short_run_learns_to_explore(tiny, tmp_path):
    policy = tiny.train(tmp_path, 100)
    trained, random = (evaluate(tiny.env(), actor).estimate() for actor in (policy, random_policy))
    assert trained.mean > 1.4 * random.mean


class Staggered(Mission):
    """Agent i is done after 2 + 3i steps, and is paid 1 a step, done or not."""

    def terminated(self, world, ctx, mstate):
        return world.step_count >= 2 + 3 * jnp.arange(world.n_agents)

    def reward(self, prev, world, action, ctx, mstate):
        return jnp.ones(world.n_agents), {}

    def report(self, world, ctx, mstate, reward):
        return {"clock": jnp.full(world.n_agents, world.step_count)}


def test_evaluation_counts_each_agent_until_it_is_done():
    env = GridEnv(n_agents=2, mission=Staggered(max_steps=20))
    result = evaluate(env, random_policy, episodes=3, collect="clock")
    assert result.estimate("return") == (3.5, 0)
    assert result.estimate("length") == (5, 0)
    np.testing.assert_array_equal(result.info["clock"], [[2, 5]] * 3)


def test_evaluation_averages_the_last_tenth_of_an_episode():
    def east(obs, key):
        return jnp.full(len(obs), 2)

    env = GridEnv(grid_h=1, grid_w=50, spawn=FixedSpawn([(0, 0)]))
    result = evaluate(env, east, episodes=1, steps=30)
    assert result.estimate("final_coverage").mean == pytest.approx(31 / 50)
    assert result.estimate("coverage").mean == pytest.approx(30 / 50)


@pytest.mark.slow
def test_rollers_learn_to_cover(tmp_path):
    env = make("swarmRoller", N=8, num_objectives=8)
    policy = train(env, tmp_path, steps=80_000)
    assert evaluate(env, policy, episodes=8, steps=400).estimate().mean > 0.8
    actions = rollout(env.replace(N=3), policy, 50, KEY)["action"]
    assert np.linalg.norm(actions, axis=-1).max() <= 2 + 1e-6


class Cue(ObsBuilder):
    """Shows each agent's cue at the start of an episode, and then nothing."""

    def agent_obs(self, world, ctx):
        return (world.step_count == 0) * jax.nn.one_hot(world.mission, 2)


class Recall(Mission):
    """Pays, with the termination on step 4, for the extra action that the cue named."""

    extra_actions = property(lambda self: 2)

    def init_state(self, key, world):
        return jax.random.randint(key, (world.n_agents,), 0, 2)

    def terminated(self, world, ctx, mstate):
        return jnp.full(world.n_agents, world.step_count >= 4)

    def reward(self, prev, world, action, ctx, mstate):
        return (ctx.terminated & (action == 5 + mstate)).astype(float), {}


@pytest.mark.slow
def test_a_recurrent_policy_remembers_what_a_plain_one_cannot(tmp_path):
    env = GridEnv(n_agents=2, obs=Cue(), mission=Recall())
    policy = train(env, tmp_path, steps=40_000, recurrent=True, central_critic=True, **SMALL)
    assert evaluate(env, policy).estimate("return").mean > 0.9  # without memory, 0.5 at best
    with pytest.raises(ValueError, match="parts written in Python"):
        load_env(tmp_path)


class Blind(ObsBuilder):
    def agent_obs(self, world, ctx):
        return jnp.zeros((world.n_agents, 1))


@pytest.mark.slow
def test_groups_learn_their_own_policies(tmp_path):
    def paying_for(move):
        return Mission(RewardTerm("move", 1, lambda prev, world, action, ctx: action == move), 8)

    mission = GroupedMission(RandomKofN(1), (paying_for(0), paying_for(2)))
    env = GridEnv(grid_w=500, n_agents=2, obs=Blind(), mission=mission)
    train(env, tmp_path, steps=10_000, **SMALL)
    assert evaluate(env, load_policy(tmp_path)).estimate("return").mean > 7  # shared, 4 at best


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mission", "worth"),
    [(Staggered(max_steps=20), (1.5 + 1 + 1.9375 + 1.875 + 1.75 + 1.5 + 1) / 7), (None, 2)],
    ids=["terminated", "truncated"],
)
def test_the_critic_learns_what_each_ending_is_worth(tmp_path, mission, worth):
    """At 1 a step and a discount of 0.5, k steps are worth 2 - 2^(1 - k), and endless ones 2."""
    wage = RewardTerm("wage", 1, lambda prev, world, action, ctx: jnp.ones(2))
    env = GridEnv(n_agents=2, obs=Blind(), mission=mission or Mission(wage, max_steps=3))
    with jax.enable_x64(mission is None):
        train(env, tmp_path, steps=100_000, discount=0.5, **SMALL)
    mean = Run(tmp_path).checkpoint().arrays["learner/critic/returns/mean"]
    assert mean == pytest.approx(worth, abs=0.02)
