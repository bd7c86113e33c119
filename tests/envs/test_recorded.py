"""Replays of outputs recorded from JaxDEM; see data/roller/README.md."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import KEY, play

from swarmsim import Environment

CASES = Path(__file__).parents[1] / "data" / "roller"


def cases(kind):
    return pytest.mark.parametrize("path", sorted(CASES.glob(f"{kind}_*")), ids=lambda p: p.stem)


def placed(case, **state):
    env = Environment.create("swarmRoller", **json.loads(case["config"].item()))
    return env.place(env.reset(env, KEY), **state)


@cases("sense")
def test_observation_and_potential(path):
    case = np.load(path)
    env = placed(case, **{name: case[name] for name in ("pos", "vel", "ang_vel", "objectives")})
    np.testing.assert_allclose(env.observation(env), case["observation"], rtol=0, atol=1e-4)
    np.testing.assert_allclose(env.env_params["prev_potential"], case["potential"], 0, 1e-4)


@cases("move")
def test_trajectory(path):
    case = np.load(path)
    env = placed(case, **{name: case[name][0] for name in ("pos", "vel", "ang_vel")})
    _, states = play(env, case["actions"])
    np.testing.assert_allclose(states.pos, case["pos"][1:], rtol=0, atol=0.03)
    np.testing.assert_allclose(states.ang_vel, case["ang_vel"][1:], rtol=0, atol=0.03)
    # A velocity sampled in mid-bounce depends on the integrator.
    np.testing.assert_allclose(states.vel[-1], case["vel"][-1], rtol=0, atol=0.03)
