"""The pieces from which the observations of continuous robots are made."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from swarmsim.sensors.targets import Facing, in_own_frame
from swarmsim.world import World


def motion_width(spin: bool) -> int:
    """How many numbers `own_motion` gives for each agent."""
    return 5 if spin else 2


def own_motion(world: World, spin: bool) -> list[Float[Array, "N _"]]:
    """The planar velocity, and perhaps the spin, in each agent's own frame if it has a heading."""
    body, facing = world.body, Facing.of(world.body.heading)
    vectors = [body.velocity[:, :2], body.spin] if spin else [body.velocity[:, :2]]
    if facing is None:
        return vectors
    return [jnp.stack([*in_own_frame(facing, *v.T[:2]), *v.T[2:]], 1) for v in vectors]


def nearness(ranges: Float[Array, "*n"], reach: Float[Array, ""]) -> Float[Array, "*n"]:
    """1 at the agent, falling to 0 at `reach`."""
    return ((reach - ranges) * (1 / reach)).clip(0, 1)


def motion_then_shares(shape: tuple[int, ...], spin: bool) -> tuple[np.ndarray, np.ndarray]:
    """The limits of an observation in which all that follows the motion is from 0 to 1."""
    is_motion = np.arange(shape[0]) < motion_width(spin)
    return np.where(is_motion, -np.inf, 0), np.where(is_motion, np.inf, 1)
