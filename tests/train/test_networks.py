"""What each kind of network may know, and what it can learn."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import KEY, at_height

from swarmsim import FixedSpawn, GridEnv, Mission, ObsBuilder, Radio, make, place
from swarmsim.observations.views import NeighborView
from swarmsim.train import (
    Attention,
    Messages,
    Network,
    Reply,
    Settings,
    TrainedPolicy,
    evaluate,
    load_policy,
    train,
)
from swarmsim.train.design import Design
from swarmsim.train.distributions import Gaussian
from swarmsim.train.team import senders_in


def untrained(env, network):
    return TrainedPolicy.untrained(Design.of(env, Settings.for_env(env, network=network)), KEY)


@pytest.mark.slow
def test_with_messages_an_action_depends_only_on_what_is_sensed_or_heard():
    """Agents 0, 1 and 2 form a chain, and 3 is out of range. Each senses one objective."""
    places = np.array([[0.0, 0], [8, 0], [16, 0], [20, 20]])

    def env_with(dropout):
        radio = Radio(9.0, dropout=dropout)
        return make("swarmNavigator", N=4, num_objectives=4, lidar_range=3.0, channel=radio)

    policy = untrained(env_with(0.0), Messages(hidden=8))

    @jax.jit
    def actions(env, objectives):
        world = place(env.reset(KEY)[1], pos=at_height(places), objectives=objectives)

        def act(carry, key):
            obs, world, memory = carry
            action, memory = policy.act(env, world, obs, memory, key)
            return (*env.play(world, action, key)[:2], memory), action

        obs, world = env.begin(world, KEY)
        return jax.lax.scan(act, (obs, world, policy.init(env, world)), jax.random.split(KEY, 4))[1]

    def first_effect(moved, dropout=0.0):
        """For each agent, the first action that changes if one objective moves; 4 for none."""
        shift = np.eye(4)[moved][:, None] * [1.5, -1]
        a, b = (actions(env_with(dropout), at_height(places + [0, 2] + k * shift)) for k in (0, 1))
        return np.r_[(a != b).any(-1), np.ones((1, 4), bool)].argmax(0).tolist()

    assert first_effect(0) == [0, 1, 2, 4]
    assert first_effect(3) == [4, 4, 4, 0]
    assert first_effect(0, dropout=1.0) == [0, 4, 4, 4]


def test_the_nearest_linked_senders_fill_the_inbox(tiny):
    world = jax.eval_shape(tiny.env(n_agents=4).reset, KEY)[1]
    body = world.body.replace(center=at_height(np.array([[0.0, 0], [5, 0], [2, 0], [1, 0]])))
    links = np.array([[1, 1, 1, 0], [1, 1, 1, 1], [0, 0, 1, 0], [0, 1, 0, 1]], bool)
    world = world.replace(body=body, comm_graph=links)
    senders = jax.jit(lambda: senders_in(world, Messages(senders=2)))() + np.arange(4)[:, None]
    assert senders.tolist() == [[2, 1], [2, 3], [2, 2], [1, 3]]  # oneself stands for nobody
    with pytest.raises(ValueError, match="has no radio"):
        senders_in(world.replace(comm_graph=None), Messages())


def test_attention_ignores_the_order_of_neighbours_and_empty_slots():
    design = Design((11,), NeighborView(1, 3, 3), Gaussian(2, 1.0, 0.1), Attention(8), 1)
    a, b, empty, junk = [1, 2, 1], [-3, 0.5, 1], [0, 0, 0], [9, 9, 0]
    rows = [[*a, *b, *empty], [*junk, *b, *a], [*a, *a, *empty]]
    obs = np.array([[0.3, *row, -1] for row in rows], "float32")
    act = jax.jit(lambda: TrainedPolicy.untrained(design, KEY).replace(greedy=True)(obs, KEY))
    first, shuffled, other = act()
    np.testing.assert_allclose(shuffled, first, atol=1e-7)
    assert abs(other - first).max() > 1e-5


class Forgetful(Network):
    n_memory = 2

    def init(self, key, sizes):
        return jnp.zeros(sizes.outputs)

    def __call__(self, weights, percept):
        return Reply(weights)


class Unstorable(Forgetful):
    activation: object = jnp.tanh


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ("Forgetful", r"n_memory = 2, but gave a memory of shape \(0,\)"),
        ("Attention", "lists neighbours"),
        (Unstorable(), "JSON cannot describe Unstorable"),
    ],
)
def test_a_network_that_does_not_fit_is_refused(tiny, tmp_path, network, message):
    with pytest.raises(ValueError, match=message):
        tiny.train(tmp_path, network=network)
    assert not (tmp_path / "run.json").exists()


class FirstSeesTheCue(ObsBuilder):
    def agent_obs(self, world, ctx):
        return (jnp.arange(world.n_agents) == 0)[:, None] * jax.nn.one_hot(world.mission, 2)


class Relay(Mission):
    """Pays each agent, on step 4, for the extra action that the cue named. Nobody moves."""

    extra_actions = 2

    def init_state(self, key, world):
        return jax.random.randint(key, (), 0, 2)

    def action_mask(self, world, mask, mstate):
        return mask & (jnp.arange(7) >= 5)

    def reward(self, prev, world, action, ctx, mstate):
        return (ctx.done & (action == 5 + mstate)).astype(float), {}


@pytest.mark.slow
def test_messages_learn_to_carry_a_cue_over_two_hops(tmp_path):
    def chain(dropout):
        spawn, radio = (
            FixedSpawn([(0, 0), (0, 1), (0, 2)]),
            Radio(1.2 * GridEnv().layout.lattice.cell_size, dropout=dropout),
        )
        parts = {"obs": FirstSeesTheCue(), "mission": Relay(max_steps=4), "channel": radio}
        return GridEnv(n_agents=3, spawn=spawn, **parts)

    # With a batch of 16, only about half of the seeds find a code.
    ppo = {"n_envs": 128, "rollout_steps": 16, "hidden": 32, "learning_rate": 1e-2}
    train(chain(0.0), tmp_path, steps=160_000, network="Messages", **ppo)
    heard, cut_off = (evaluate(chain(p), load_policy(tmp_path), episodes=200) for p in (0.0, 1.0))
    assert heard.estimate("return").mean > 0.88  # with one hop, 5 in 6 at best
    assert cut_off.estimate("return").mean < 0.75  # the two who cannot see it must guess
