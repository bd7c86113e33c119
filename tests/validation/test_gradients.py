"""Gradients through `advance_action`, against finite differences and against closed forms."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import KEY, at_height, play

import swarmsim as ss

ACTIONS = 20
PHYSICS = {
    "friction": 0.2,
    "action_alpha": 0.22,
    "contact_stiffness": 1e4,
    "gravity": 1.0,
    "floor_friction": 0.4,
    "floor_restitution": 0.4,
    "dt": 0.002,
    "mass": [1.0, 1.3],
    "radius": [1.0, 1.0],
}
# The arena runs from -5 to 25.
SCENES = {
    "rolling": {"pos": at_height([[3, 4], [9, 12]])},
    "slipping": {"pos": at_height([[3, 4], [9, 12]]), "vel": [[3, 1, 0], [-2, 2, 0]]},
    "collision": {"pos": at_height([[3, 4], [6, 4.7]]), "vel": [[3, 0.1, 0], [-1, 0, 0]]},
    "boundary": {"pos": at_height([[-3, 4], [23, 23.3]]), "vel": [[-3, 1, 0], [2, 2.5, 0]]},
    "floor": {"pos": [[3, 4, 2.1], [9, 12, 1.7]], "vel": [[1, 2, 0.1], [-2, 1, -1]]},
    "collision in the air": {"pos": [[3, 4, 2.1], [6, 4.7, 2.6]], "vel": [[3, 0, 0], [-1, 0, 0]]},
    "collision at a wall": {
        "pos": at_height([[-3.995, 4], [-1, 4.4]]),
        "vel": [[0, 0, 0], [-3, 0, 0]],
    },
}
STILL = np.zeros((2, 3))
SINGULAR = {
    "at rest": {"pos": at_height([[3, 4], [9, 12]])},
    "without slip": {
        "pos": at_height([[3, 4], [9, 12]]),
        "vel": [[1, 0, 0], [0, 1, 0]],
        "ang_vel": [[0, 1, 0], [-1, 0, 0]],
        "friction": 0,
    },
    "coincident": {"pos": at_height([[5, 5], [5, 5]])},
    "just touching in a corner": {"pos": at_height([[-4, -4], [-2, -4]])},
    "without forces": {"pos": at_height([[3, 4], [4, 4]])}
    | dict.fromkeys(["gravity", "friction", "floor_friction", "contact_stiffness"], 0),
}


def inputs(scene, torque=0.15, axes=3):
    actions = np.random.default_rng(0).normal(0, torque, (ACTIONS, 2, axes))
    given = PHYSICS | {"actions": actions, "vel": STILL, "ang_vel": STILL} | scene
    return {name: np.array(value, float) for name, value in given.items()}


def outcome(create, senses, given):
    """The state after 2 s and, if `senses`, the reward and the observation."""
    env = create(N=2, num_objectives=2, **{name: given[name] for name in PHYSICS})
    state = {name: given[name] for name in ("pos", "vel", "ang_vel")}
    env = env.place(env.reset(env, KEY), **state, objectives=at_height([[5, 5], [10, 14]]))
    env, _ = play(env, given["actions"])
    results = env.state[:3] + ((env.reward(env), env.observation(env)) if senses else ())
    return jnp.concatenate([result.ravel() for result in results])


class Experiment:
    """The ordinary run, and its reverse-mode gradient: each is compiled once for all scenes."""

    def __init__(self, name, senses=False, **settings):
        run = partial(outcome, partial(ss.Environment.create, name, **settings), senses)
        self.run = jax.jit(run)
        self.gradient = jax.jit(jax.grad(lambda given, weights: run(given) @ weights))

    def assert_matches_finite_differences(self, given):
        rng = np.random.default_rng(1)
        weights = rng.normal(size=self.run(given).shape)
        gradient = self.gradient(given, weights)
        on_floor = given["pos"][:, 2] == 1
        slopes = {}
        for name, value in given.items():
            direction = rng.normal(size=value.shape) * (value if name in PHYSICS else 1)
            # Lifting a sphere off the floor is a kink, with no derivative.
            if name in ("pos", "vel"):
                direction[on_floor, 2] = 0
            elif name == "radius":
                direction[on_floor] = 0
            above, below = (self.run(given | {name: value + h * direction}) for h in (1e-8, -1e-8))
            slopes[name] = (gradient[name] * direction).sum(), (above - below) @ weights / 2e-8
        for name, (got, want) in slopes.items():
            assert float(got) == pytest.approx(float(want), rel=1e-4, abs=1e-5), name

    def slope(self, given, index):
        """The gradient of one number of the outcome."""
        return self.gradient(given, np.eye(len(self.run(given)))[index])


ROLLER = Experiment("swarmRoller", n_lidar_rays=1)


@pytest.fixture
def float64():
    with jax.enable_x64():
        yield


@pytest.mark.slow
@pytest.mark.parametrize("name", SCENES)
def test_gradients_match_finite_differences(name, float64):
    ROLLER.assert_matches_finite_differences(inputs(SCENES[name]))


@pytest.mark.slow
def test_gradients_of_discs_and_their_senses_match_among_wall_cells(float64):
    rows = ["....", "....", "..#.", "...."]
    discs = Experiment("swarmNavigator", senses=True, map=rows, cell_size=4.0)
    face_and_corner = {"pos": at_height([[5, 6], [5.5, 10]]), "vel": [[3, 0.2, 0], [2, -1.7, 0]]}
    given = inputs(face_and_corner, axes=2)
    assert (discs.run(given)[np.array([6, 9])] < 1).all()  # both were turned back
    discs.assert_matches_finite_differences(given)
    collision = {"pos": at_height([[3, 13], [6, 13.7]]), "vel": SCENES["collision"]["vel"]}
    discs.assert_matches_finite_differences(inputs(collision, axes=2))


# A bounce that snapped to a frame would match finite differences, and still have the wrong slope.
@pytest.mark.slow
def test_a_boundary_bounce_reverses_the_gradient(float64):
    given = inputs(SCENES["boundary"] | {"friction": 0, "floor_friction": 0})
    x = ROLLER.slope(given, 0)
    np.testing.assert_allclose([x["pos"][0, 0], x["vel"][0, 0], x["radius"][0]], [-1, -2, 2])


@pytest.mark.slow
def test_the_gradient_after_a_floor_bounce_is_that_of_the_parabola(float64):
    def height(drop, restitution):
        fall = jnp.sqrt(2 * drop)  # both its time and its speed
        return restitution * fall * (2 - fall) - (2 - fall) ** 2 / 2

    z = ROLLER.slope(inputs({"pos": [[3, 4, 2.1], [9, 12, 1]], "friction": 0}), 2)
    got = z["pos"][0, 2], z["floor_restitution"]
    want = jax.grad(height, (0, 1))(1.1, 0.4)
    np.testing.assert_allclose(got, want, atol=PHYSICS["dt"])  # the integrator is of first order


@pytest.mark.parametrize("x64", [True, pytest.param(False, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", SINGULAR)
def test_gradients_are_finite(name, x64):
    with jax.enable_x64(x64):
        given = inputs(SINGULAR[name], torque=0)
        gradient = ROLLER.gradient(given, np.ones(len(ROLLER.run(given))))
    assert {name for name, value in gradient.items() if not np.isfinite(value).all()} == set()
    assert np.any(gradient["actions"])


def test_at_rest_the_gradient_is_that_of_rolling(float64):
    speed = ROLLER.slope(inputs(SINGULAR["at rest"] | {"action_alpha": 1}, torque=0), 6)
    assert speed["actions"][:, 0, 1].sum() == pytest.approx(2.5 * (1 - np.exp(-2 / 3.5)), rel=0.005)


def test_drag_is_recovered_from_the_end_of_a_run(float64):
    given = inputs(SCENES["boundary"])
    target = ROLLER.run(given | {"friction": np.array(0.35)})
    is_position = np.arange(len(target)) < 6
    for _ in range(40):
        residual = np.where(is_position, ROLLER.run(given) - target, 0)
        given["friction"] -= 0.02 * np.array(ROLLER.gradient(given, residual)["friction"])
    assert given["friction"] == pytest.approx(0.35, rel=0.01)


def test_a_swarm_too_large_to_differentiate_is_refused():
    env = ss.make("swarmNavigator", N=9000, num_objectives=0, box_size=200.0, box_padding=200.0)

    def moved(action):
        return env.advance(env.init(KEY), action).body.center.sum()

    with pytest.raises(ValueError, match=r"gradients .* test every pair"):
        jax.eval_shape(jax.grad(moved), np.zeros((9000, 2), "f"))
