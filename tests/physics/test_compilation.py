"""XLA's single kernels are particular about their contents, so many shapes are compiled."""

import jax
import numpy as np
import pytest
from support import KEY, assert_trees_equal, at_height

import swarmsim as ss
from swarmsim import terms
from swarmsim.kernels import abilities

HITS = ss.Mission(
    (ss.RewardTerm("hits", 1, terms.collision_count), ss.RewardTerm("lidar", 1, ss.LidarCoverage()))
)
SHAPES = [
    ("swarmRoller", {"N": 1, "num_objectives": 0, "n_lidar_rays": 1}),
    ("swarmNavigator", {"N": 2, "num_objectives": 5000, "n_lidar_rays": 17}),
    ("swarmRoller", {"N": 362, "num_objectives": 362, "box_padding": 40}),
    ("swarmNavigator", {"N": 363, "num_objectives": 1, "box_padding": 40}),
    ("swarmRoller", {"N": 5000, "num_objectives": 99, "box_size": 300, "terrain": ss.Rooms(9)}),
]


@pytest.mark.slow
@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize(("name", "settings"), SHAPES)
def test_single_kernels_change_nothing(name, settings, x64, monkeypatch):
    def result():
        jax.clear_caches()
        env = ss.make(name, mission=HITS, **settings)

        def step(key):
            world = env.reset(key)[1]
            world = ss.place(
                world, vel=jax.random.normal(key, (env.n_agents, 3)) * np.array([5, 5, 0])
            )
            step = env.step(world, env.action_space.sample(key, env.n_agents), key)
            return step.world.body.center, step.reward.mean(), step.obs.mean()

        return jax.jit(jax.vmap(step))(jax.random.split(KEY, 2))

    with jax.enable_x64(x64):
        marked = result()
        monkeypatch.setattr(abilities, "marks_work", lambda: False)
        assert_trees_equal(marked, result(), atol=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("agents", [8, 400])
def test_the_accelerator_path_gives_the_same_result(agents, monkeypatch):
    def result():
        jax.clear_caches()
        env = ss.make("swarmRoller", N=agents, box_padding=40)
        return jax.vmap(lambda k: ss.rollout(env, ss.random_policy, 3, k)["world"].body.center)(
            jax.random.split(KEY, 2)
        )

    on_cpu = result()
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    np.testing.assert_allclose(result(), on_cpu, atol=1e-4)
    jax.clear_caches()


@pytest.mark.slow
def test_a_world_that_is_a_compile_time_constant_can_be_sensed_and_moved():
    env = ss.Environment.create("swarmRoller", N=2, num_objectives=3)
    env = env.reset(env, KEY)

    def observe():
        placed = env.place(env, pos=at_height([[1, 2], [5, 5]]), objectives=np.ones((3, 3)))
        moved, _, _ = ss.advance_action(placed, np.ones((2, 3)))
        return placed.observation(placed), moved.observation(moved)

    assert_trees_equal(jax.jit(observe)(), observe(), atol=1e-5)
