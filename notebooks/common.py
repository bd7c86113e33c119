"""What the validation notebooks share: running a scene, laying out plots, reporting an error."""

from functools import partial

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np

import swarmsim as ss

THEORY = {"color": "black", "linestyle": "--", "linewidth": 1}


def arena(name, n, **settings):
    """An environment of `n` bodies with no objectives and no time limit.

    Unless the settings say otherwise, its walls are at -500 and 500.
    """
    roomy = {"num_objectives": 0, "max_steps": None, "box_size": 1e-9, "box_padding": 1000.0}
    return ss.make(name, N=n, **roomy | settings)


def vectors(x=0.0, y=0.0, z=0.0):
    """An (n, 3) array from its columns."""
    return jnp.column_stack(jnp.broadcast_arrays(x, y, z)).astype(float)


@partial(jax.jit, static_argnames="n_actions")
def simulate(env, n_actions, action=0.0, **state):
    """The worlds at the start and after each action, from the `state` that `ss.place` takes."""
    actions = jnp.broadcast_to(action, (n_actions, env.n_agents, *env.action_space.shape))
    start = ss.place(env.init(jax.random.key(0)), **state)

    def act(world, action):
        return (env.advance(world, action),) * 2

    _, worlds = jax.lax.scan(act, start, actions)
    return jax.tree.map(lambda first, rest: jnp.concatenate([first[None], rest]), start, worlds)


def panels(*labels):
    """A row of axes, one for each (title, x label, y label)."""
    size = (4.6 * len(labels), 3.3)
    _, axes = plt.subplots(1, len(labels), figsize=size, dpi=80, layout="constrained")
    for one, (title, x, y) in zip(np.atleast_1d(axes), labels, strict=True):
        one.set(title=title, xlabel=x, ylabel=y)
        one.spines[["top", "right"]].set_visible(False)
    return axes


def check(what, errors, limit=0.005):
    """Print the largest of the errors, and assert that it is within the limit."""
    worst = float(np.abs(errors).max())
    print(f"{what}: {worst:.2g} (limit {limit:g})")
    assert worst <= limit, what
