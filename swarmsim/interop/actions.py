"""Actions as the libraries give them: named by agent, unchecked, and from -1 to 1."""

from collections.abc import Collection, Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from swarmsim.base import checks
from swarmsim.world.spaces import Box, Discrete, Space


def is_bounded(space: Box) -> bool:
    return bool(np.isfinite(space.low).all() and np.isfinite(space.high).all())


def unit_space(space: Space) -> Space:
    """What a library may send for the core's action space."""
    if isinstance(space, Discrete):
        return space
    if not is_bounded(space):
        raise ValueError("actions are scaled from [-1, 1], so give the action space finite bounds")
    return Box(-1, 1, space.shape)


def scaled(space: Space, action: Array) -> Array:
    """A team's action for the core: clipped to [-1, 1], cut to norm 1, stretched to the bounds."""
    if isinstance(space, Discrete):
        return action
    unit = jnp.where(jnp.isfinite(action), action.clip(-1, 1), action)  # the core reports the rest
    squared_norm = jnp.square(unit).sum(range(1, unit.ndim), keepdims=True)
    unit /= jnp.sqrt(squared_norm.clip(1))
    return (space.high + space.low) / 2 + (space.high - space.low) / 2 * unit


def checked(
    space: Space, actions: Any, leading: tuple[int, ...], name: str = "actions"
) -> np.ndarray:
    """A new array of `actions`, once each is known to be valid. `leading` counts them."""
    shape, discrete = (*leading, *space.shape), isinstance(space, Discrete)
    what = f"integers from 0 to {space.n - 1}" if isinstance(space, Discrete) else "finite numbers"
    wanted = f"{name} must be {what}, of shape {shape}"
    try:
        array = np.asarray(actions)
    except ValueError as error:
        raise ValueError(f"{wanted}; got rows of unequal shapes") from error
    if discrete and array.shape == (*shape, 1):  # as trainers that share code with vectors give it
        array = array[..., 0]
    if array.shape != shape or array.dtype.kind not in ("iu" if discrete else "iuf"):
        raise ValueError(f"{wanted}; got {array.dtype} of shape {array.shape}")
    valid = (array >= 0) & (array < space.n) if isinstance(space, Discrete) else np.isfinite(array)
    if not valid.all():
        place = f" at index {np.argwhere(~valid)[0].tolist()}" if shape else ""
        raise ValueError(f"{wanted}; got {array[~valid][0]}{place}")
    if discrete:
        return array.astype(np.int32)
    return array.astype(float).clip(-1, 1).astype(np.float32)  # or narrowing could overflow


def checked_rows(space: Space, rows: list[Any], agents: list[str]) -> np.ndarray:
    """`checked` for one action per agent, with an error that names the agent at fault."""
    try:
        return checked(space, rows, (len(agents),))
    except ValueError:
        pass  # one by one is slower
    named = zip(agents, rows, strict=True)
    return np.stack([checked(space, row, (), f"the action of {agent}") for agent, row in named])


def agent_names(n_agents: int) -> list[str]:
    return [f"agent_{i}" for i in range(n_agents)]


def in_order(actions: Any, agents: Collection[str], idle: Mapping[str, Any]) -> list[Any]:
    """One action for each of `agents`. Those in `idle` have finished, and get their entry there."""
    if not isinstance(actions, Mapping):
        raise ValueError(f"actions must be a dict by agent name, got {type(actions).__name__}")
    complete = {**actions, **idle}
    for unknown in complete.keys() - agents:
        checks.choice("agent", unknown, agents)
    if len(complete) < len(agents):
        missing = ", ".join(agent for agent in agents if agent not in complete)
        raise ValueError(f"no action for {missing}; give one to each agent that has not finished")
    return [complete[agent] for agent in agents]
