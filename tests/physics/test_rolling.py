"""One sphere against closed forms (r = m = g = 1, drag 0.2, Coulomb coefficient 0.4)."""

import numpy as np
import pytest
from support import at_height, hold, scene

from swarmsim import advance_action

STEPS = 400
TIME = 0.1 * np.arange(1, STEPS + 1)


def drive(torque=(0, 0, 0), pos=(100, 100, 1), vel=(0, 0, 0), ang_vel=(0, 0, 0), **settings):
    _, states = hold(scene([pos], vel=[vel], ang_vel=[ang_vel], **settings), torque, STEPS)
    return (np.asarray(array[:, 0]) for array in states[:3])


@pytest.mark.parametrize("torque", [0.05, 0.3, 0.56])
def test_small_torque_rolls_without_slip(torque):
    pos, vel, spin = drive((0, torque, 0), action_alpha=1.0)
    np.testing.assert_allclose(vel[:, 0], 2.5 * torque * (1 - np.exp(-TIME / 3.5)), rtol=2e-3)
    np.testing.assert_allclose(vel[:, 0], spin[:, 1], atol=1e-6)
    assert (pos[:, 1:] == [100, 1]).all()


@pytest.mark.parametrize("torque", [0.9, 2.0])
def test_large_torque_slips(torque):
    _, vel, spin = drive((-torque, 0, 0))
    assert vel[-1, 1] == pytest.approx(2, rel=2e-3)
    assert spin[-1, 0] == pytest.approx(-(torque - 0.4) / 0.2, rel=2e-3)


def test_thrown_sphere_rolls_at_five_sevenths():
    _, vel, spin = drive(vel=(2.0, 0, 0), friction=0.0)
    rolling = TIME > 2 * 2.0 / (7 * 0.4)
    np.testing.assert_allclose(vel[rolling, 0], 2.0 * 5 / 7, rtol=1e-4)
    np.testing.assert_allclose(spin[rolling, 1], vel[rolling, 0], rtol=1e-6)
    np.testing.assert_allclose(vel[~rolling, 0], 2.0 - 0.4 * TIME[~rolling], rtol=1e-4)


def test_radius_and_mass_set_the_terminal_speed_and_its_time():
    radius, mass, torque = 0.5, 3.0, 0.2
    _, vel, _ = drive((0, torque, 0), (100, 100, radius), radius=radius, mass=mass, action_alpha=1)
    damping = 0.2 * (1 + radius**-2)
    expected = torque / radius / damping * (1 - np.exp(-TIME * damping / (1.4 * mass)))
    np.testing.assert_allclose(vel[:, 0], expected, rtol=3e-3)


def test_dropped_sphere_bounces_lower_and_comes_to_rest():
    pos, vel, _ = drive(pos=(100, 100, 9), friction=0.0)
    falling = TIME < 3.95
    np.testing.assert_allclose(pos[falling, 2], 9 - TIME[falling] ** 2 / 2, atol=5e-3)
    assert pos[~falling, 2].max() == pytest.approx(1 + 8 * 0.4**2, rel=5e-3)
    assert pos[:, 2].min() == pos[-1, 2] == 1
    assert vel[-1, 2] == 0


def test_boundary_mirrors_the_normal_velocity_and_keeps_spin():
    pos, vel, spin = drive(
        pos=(-10, 0, 1), vel=(-1, 0.5, 0), ang_vel=(1, 2, 3), friction=0.0, floor_friction=0.0
    )
    assert vel[-1].tolist() == [1, 0.5, 0]
    assert spin[-1].tolist() == [1, 2, 3]
    np.testing.assert_allclose(pos[:, 0], -19 + abs(9 - TIME), atol=2.1e-3)  # one frame


def test_slow_motion_survives_far_from_the_origin():
    travelled = []
    for x in (0.0, 1000.0):
        slow = {"vel": (2e-4, 0, 0), "ang_vel": (0, 2e-4, 0), "friction": 0.0}
        pos, _, _ = drive(pos=(x, x, 1), box_size=2000.0, **slow)
        travelled.append(pos[-1, 0] - x)
    np.testing.assert_allclose(travelled, 2e-4 * TIME[-1], rtol=0.01)


def test_torque_is_smoothed_frame_by_frame():
    env, applied = scene(at_height([[0, 0]])), []
    for _ in range(19):
        env = env.step(env, [[1.0, 0, 0]])
        applied.append(float(env.env_params["applied_action"][0, 0]))
    np.testing.assert_allclose(applied, 1 - 0.78 ** np.arange(1, 20), rtol=1e-5)
    assert applied[17] < 0.99 < applied[18]


def test_navigator_is_a_damped_point_mass():
    env = scene(at_height([[50, 50]]), name="swarmNavigator")
    for _ in range(30):
        env, _, _ = advance_action(env, [[0.3, -0.1]], skip_frames=49)
    expected = np.array([0.3, -0.1, 0]) / 0.2 * (1 - np.exp(-0.2 * 3))
    np.testing.assert_allclose(env.state.vel[0], expected, rtol=1e-3)
    assert not env.state.ang_vel.any()
    assert env.observation(env).shape == (1, 26)
