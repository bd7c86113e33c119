"""Ways to set up a scene and let it run, shared by the tests."""

from functools import partial

import jax
import numpy as np

from swarmsim import Environment, advance_action

KEY = jax.random.key(0)
# One worker may read compiled code that another is still writing. It then compiles its own.
CACHE_RACE = "ignore:Error reading persistent compilation cache"


def at_height(points, z=1.0):
    points = np.asarray(points, float).reshape(-1, 2)
    return np.column_stack([points, np.broadcast_to(z, len(points))])


def scene(pos, *, vel=None, ang_vel=None, objectives=None, name="swarmRoller", **settings):
    """A reset environment with bodies at `pos`, in a roomy arena with no time limit."""
    count = 0 if objectives is None else len(objectives)
    defaults = {"num_objectives": count, "max_steps": 2**30, "box_size": 400.0, "box_padding": 40.0}
    env = Environment.create(name, N=len(pos), **defaults | settings)
    env = env.reset(env, KEY)
    return env.place(env, pos=pos, vel=vel, ang_vel=ang_vel, objectives=objectives)


@partial(jax.jit, static_argnames="frames")
def play(env, actions, frames=50):
    """The last environment, and the state after each action."""

    def act(env, action):
        env, _, _ = advance_action(env, action, skip_frames=frames - 1)
        return env, env.state

    return jax.lax.scan(act, env, actions)


def hold(env, action, n_actions, frames=50):
    shape = (n_actions, env.max_num_agents, env.action_space_size)
    return play(env, np.broadcast_to(np.asarray(action, np.float32), shape), frames)


def lattice(n, spacing):
    side = int(np.ceil(np.sqrt(n)))
    return spacing * np.stack(np.divmod(np.arange(n), side), 1).astype(float)


def distances(a, b=None):
    """All pairwise distances; within one set, the diagonal is infinite."""
    a = np.asarray(a, float)
    table = np.linalg.norm(a[:, None] - (a if b is None else np.asarray(b, float))[None], axis=-1)
    return table + np.diag(np.full(len(a), np.inf)) if b is None else table


def assert_trees_equal(a, b, atol=0.0):
    assert jax.tree.structure(a) == jax.tree.structure(b)
    for x, y in zip(jax.tree.leaves(a), jax.tree.leaves(b), strict=True):
        np.testing.assert_allclose(np.asarray(x, float), np.asarray(y, float), rtol=0, atol=atol)
