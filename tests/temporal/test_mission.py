import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from swarmsim import Environment, Mission, make
from swarmsim.temporal import MonitoredMission, monitored
from swarmsim.temporal.labels import Linked

KEY = jax.random.key(0)
REACH_SAFELY = "F on_objective & G !collided"


def test_every_hook_is_forwarded():
    hooks = {name for name, member in vars(Mission).items() if not name.startswith("_")}
    assert hooks - set(inspect.get_annotations(Mission)) <= set(vars(MonitoredMission))


def test_a_formula_judges_the_roller_at_its_frame_limit():
    roller = make("swarmRoller", N=4, num_objectives=2, max_steps=150)
    env = Environment(monitored(roller, REACH_SAFELY))
    env = env.place(
        env.reset(env, KEY),
        pos=[[2, 2, 1], [10, 10, 1], [12.05, 10, 1], [18, 18, 1]],
        vel=[[0, 0, 0], [0, 0, 0], [-2, 0, 0], [0, 0, 0]],
        objectives=[[2, 2, 1], [10, 10, 1]],
    )
    world, rewards, verdicts = env.world, [], []
    for _ in range(4):
        _, world, reward, _, info = env.core.step(world, np.zeros((4, 3)), KEY)
        rewards.append(reward.tolist())
        verdicts.append((int(info["cum_reward"].sum()), bool(info["terminated"].all())))
        assert not info["truncated"].any()
    assert rewards == [[0] * 4, [0] * 4, [1, 0, 0, 0], [0] * 4]
    assert verdicts == [(0, False), (0, False), (1, True), (1, True)]


def test_only_the_formulas_fields_are_required():
    roller = make("swarmRoller")
    assert monitored(roller, "F on_objective").requires - roller.requires == {"on_objective"}
    assert monitored(roller, "G !collided").requires - roller.requires == {"collisions"}
    assert monitored(roller, "G connected").requires == roller.requires
    assert monitored(roller) is roller


def test_linked_follows_chains():
    world = make("swarmRoller", N=5, num_objectives=1).init(KEY)
    linked = jax.jit(lambda world: Linked(2.0)(world, world, None, None))
    for xs, expected in [([4, 0, 8, 2, 6], True), ([4, 0, 8.1, 2, 6], False), ([9, 0, 1, 2, 3], 0)]:
        center = jnp.zeros((5, 3)).at[:, 0].set(jnp.array(xs, float))
        assert linked(world.replace(body=world.body.replace(center=center))) == expected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"formula": "F on_objectve"}, "Did you mean 'on_objective'.*collided, connected"),
        ({"formula": "true", "reward_mode": "dense"}, "Valid: handcrafted, objective"),
        ({"reward_mode": "handcrafted"}, "either a formula or a constraint"),
        ({"formula": "true", "constraint": "PEGapStrategy"}, "either a formula"),
        ({"formula": []}, "either a formula"),
        ({"formula": 3}, "a formula is text"),
        ({"formula": ["true", "false"]}, "2 groups, but the agents form 1"),
        ({"formula": "F a", "labels": {"a": True}}, "labels maps names"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        monitored(make("swarmRoller"), **settings)
