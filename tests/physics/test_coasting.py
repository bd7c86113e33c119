"""Coasting leaves out only the searches that would have found nothing."""

import jax
import numpy as np
import pytest
from support import KEY

import swarmsim as ss
from swarmsim import terms
from swarmsim.physics import loops

HITS = ss.Mission((ss.RewardTerm("hits", 1, terms.collision_count),))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("swarmRoller", {}),
        ("swarmNavigator", {"terrain": ss.RandomWalls(4)}),
        ("swarmDiffDrive", {}),
    ],
)
def test_every_action_ends_as_it_does_without_coasting(name, settings, monkeypatch):
    sizes = {"N": 12, "num_objectives": 1, "box_size": 10, "box_padding": 6}
    env = ss.make(name, mission=HITS, max_steps=None, **sizes, **settings)
    pushes = jax.vmap(lambda key: env.action_space.sample(key, 12))(jax.random.split(KEY, 20))
    actions = np.repeat(pushes, 30, 0)

    def act(world, action):
        step = env.step(world, action, KEY)
        return step.world, (world, step.world.body.center, step.reward)

    _, (starts, centers, hits) = jax.lax.scan(act, env.init(KEY), actions)
    monkeypatch.setattr(loops, "FEW_BODIES", 0)
    jax.clear_caches()
    _, (_, checked_centers, checked_hits) = jax.jit(jax.vmap(act))(starts, actions)
    jax.clear_caches()
    assert hits.sum() > 20
    np.testing.assert_array_equal(hits, checked_hits)
    np.testing.assert_allclose(centers, checked_centers, atol=1e-4)
