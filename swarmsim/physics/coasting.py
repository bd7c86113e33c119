"""Steps in which no body can meet anything, and so need no search for contacts or walls.

Alone, a body's velocity stays within its `gain` of the one it has, or of a slower one. That bounds
how soon each gap can close.
"""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from swarmsim.kernels.nearby import lesser, squared_length
from swarmsim.physics.footing import TINY
from swarmsim.physics.frame import Load, Motion, Setting, Vector, kick
from swarmsim.physics.neighbors import Listed
from swarmsim.physics.pace import least


def clear_steps(listed: Listed, motion: Motion, leeway: Array, most: Array) -> Int[Array, ""]:
    """For how many steps, up to `most`, nobody can touch anything or go beyond their `leeway`."""
    setting, walls = listed.setting, listed.setting.walls
    if motion.leeway is not None:
        leeway = lesser(leeway, motion.leeway)
    seconds = _time_to_close(leeway, _top_speed(setting, motion))
    axes = zip(motion.shift, motion.velocity, walls.least, walls.most, strict=True)
    for shift, speed, low, high in axes:
        seconds = lesser(seconds, _time_to_close(high - shift, _ahead(speed) + setting.gain))
        seconds = lesser(seconds, _time_to_close(shift - low, _ahead(-speed) + setting.gain))

    def to_peer(offset: Vector, reach: Array, me: tuple, peer: tuple) -> Array:
        distance = jnp.sqrt(squared_length(offset))  # gap and speed are both times this
        mine, theirs = (offset[0] * vx + offset[1] * vy for (vx, vy), _ in (me, peer))
        closing = _ahead(mine) + _ahead(-theirs) + (me[1] + peer[1]) * distance
        return _time_to_close((distance - reach) * distance, closing)

    seconds = listed.least(to_peer, (motion.velocity, setting.gain), seconds)
    steps = least(seconds, None) / setting.dt
    return jnp.minimum(jnp.where(steps > 0, steps, 0).clip(max=2**30).astype("int32"), most)


def coast(setting: Setting, motion: Motion, count: Array, n_steps: Array) -> Motion:
    """Take `n_steps` that are clear, after `count` others."""

    def step(count: Array, motion: Motion) -> Motion:
        motion = kick(setting, motion, Load((jnp.zeros_like(setting.mass),) * 2, ()), count)
        moves = zip(motion.shift, motion.velocity, strict=True)
        return motion._replace(shift=tuple(s + v * setting.dt for s, v in moves))

    if motion.leeway is not None:
        gone = n_steps * setting.dt * _top_speed(setting, motion)
        motion = motion._replace(leeway=motion.leeway - gone)
    return lax.fori_loop(count, count + n_steps, step, motion)


def _top_speed(setting: Setting, motion: Motion) -> Float[Array, " N"]:
    return jnp.sqrt(squared_length(motion.velocity)) + setting.gain


def _ahead(speed: Array) -> Array:
    return jnp.where(speed > 0, speed, 0)


def _time_to_close(gap: Array, speed: Array) -> Array:
    return gap / (speed + TINY)
