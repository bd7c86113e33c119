"""Scans against brute force, and the potential against its formulas."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import KEY, at_height, distances, scene

from swarmsim import Lidar, LidarCoverage, covered_objectives, make

scan_of = jax.jit(Lidar.scan)
covered = jax.jit(covered_objectives)


def world_of(agents, objectives, low=-20.0, high=20.0):
    env = make("swarmRoller", N=len(agents), num_objectives=len(objectives), box_padding=200.0)
    world = jax.tree.map(
        lambda leaf: np.ones(leaf.shape, leaf.dtype), jax.eval_shape(env.init, KEY)
    )
    return world.replace(
        body=world.body.replace(center=np.float32(agents)),
        objectives=np.float32(objectives).reshape(-1, 3),
        bounds=np.float32([[low, low], [high, high]]),
    )


def brute_force(world, rays, reach):
    """(rays, N) distances to objectives, and to peers and walls."""
    agents = np.asarray(world.body.center, float)

    def nearest(targets, table):
        offset = np.asarray(targets, float)[None] - agents[:, None]
        turns = (np.arctan2(offset[..., 1], offset[..., 0]) + np.pi) / (2 * np.pi)
        bins = np.floor(turns * rays + 1e-9).astype(int) % rays
        out = np.full((rays, len(agents)), float(reach))
        np.minimum.at(out, (bins, np.arange(len(agents))[:, None]), table)
        return out

    peers = nearest(agents, distances(agents))
    sides = np.column_stack([agents[:, :2] - world.bounds[0], world.bounds[1] - agents[:, :2]])
    for quarter in range(4):
        row = int(quarter * rays / 4)
        peers[row] = np.minimum(peers[row], sides[:, quarter])
    return nearest(world.objectives, distances(agents, world.objectives)), peers


def assert_matches(world, rays=12, reach=16.0, wrong_bins=0):
    scan = scan_of(Lidar(reach, rays), world)
    for got, want in zip(scan[:2], brute_force(world, rays, reach), strict=True):
        assert (abs(got - want) > 1e-3).sum() <= wrong_bins
    return scan


# Whole coordinates put many bearings exactly on the edges of bins, and at ±π.
points = st.lists(st.tuples(st.integers(-6, 6), st.integers(-6, 6)), min_size=6, max_size=6)


@pytest.mark.parametrize("rays", [1, 2, 7, 8, 12, pytest.param(360, marks=pytest.mark.slow)])
@settings(max_examples=30)
@given(agents=points, objectives=points)
def test_scan_equals_brute_force(rays, agents, objectives):
    assert_matches(world_of(at_height(agents), at_height(objectives), -7, 7), rays)


def test_target_order_does_not_matter():
    agents, objectives = np.random.default_rng(0).uniform(-9, 9, (2, 6, 3))
    first, second = (assert_matches(world_of(agents, o)) for o in (objectives, objectives[::-1]))
    assert (first.objectives == second.objectives).all()


def test_a_lone_agent_in_a_corner_sees_only_two_walls():
    scan = assert_matches(world_of([[-19, -18, 1]], []))
    assert (scan.objectives == 16).all()
    assert scan.peers[:, 0].tolist() == [1, 16, 16, 2] + 8 * [16]
    assert not scan.is_peer.any()


@pytest.mark.parametrize("layout", ["even", "pile", "line", "apart"])
def test_cell_lists_equal_brute_force_at_any_density(layout):
    agents, objectives = np.random.default_rng(3).uniform(-60, 60, (2, 500, 2))
    if layout == "pile":
        agents[:300] *= 0.01
        objectives[:400] *= 0.02
    elif layout == "line":
        agents[:, 0] *= 0.001
    elif layout == "apart":
        agents[0], objectives[:100] = (-9000, 9000), objectives[:100] + 5000
    world = world_of(at_height(agents), at_height(objectives), -1e4, 1e4)
    assert_matches(world, wrong_bins=2)
    assert (covered(world) == (distances(world.objectives, world.body.center) <= 1).any(1)).all()


def sensed(agents, objectives, **settings):
    env = scene(at_height(agents), objectives=at_height(objectives), **settings)
    return env.observation(env)[0], float(env.env_params["prev_potential"][0])


def test_filter_hides_only_near_objectives_under_a_peer():
    def seen(distance, peer_offset=0.0, **settings):
        agents = [[50, 50], [50 + distance + peer_offset, 50]]
        return float(sensed(agents, [[50 + distance, 50]], **settings)[0][5 + 6])

    assert seen(5) == 0
    assert seen(5, hide_occupied_objectives=False) == 1 - 5 / 16
    assert seen(5, peer_offset=1.5) == 1 - 5 / 16
    assert seen(8) == 0.5
    assert seen(1, peer_offset=0.5) == 1 - 1 / 16


def test_a_peer_on_the_objective_halves_its_value_and_a_wall_does_not():
    free = sensed([[50, 50], [200, 200]], [[55, 50]])[1]
    assert sensed([[50, 50], [55, 50]], [[55, 50]])[1] == pytest.approx(free / 2)
    assert sensed([[415, 50], [200, 200]], [[420, 50]])[1] == pytest.approx(free)
    assert sensed([[50, 50], [200, 200]], [[66, 50]])[1] == 0


def test_attraction_peaks_at_5_92_radii():
    x = np.linspace(0, 16, 1601)
    attraction = -jax.vmap(jax.grad(LidarCoverage().approach))(x)
    np.testing.assert_allclose(attraction, (0.01 + 0.02 * x**2) * np.exp(-x / 3), atol=1e-6)
    assert x[attraction.argmax()] == pytest.approx(5.92, abs=0.011)
    assert attraction[200] / attraction.max() == pytest.approx(0.47, abs=0.005)
