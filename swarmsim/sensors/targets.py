"""What every sensor starts from: whom there is to sense, and which way each agent faces."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from swarmsim.base.checks import Coefficient
from swarmsim.kernels.fences import computed_once
from swarmsim.kernels.nearby import FAR, Points, reduce_rows, take
from swarmsim.world import World
from swarmsim.world.walls import Obstacles

SEEN, UNSEEN = 2**31 - 2, 2**31 - 1  # in place of a target's key, once it has been tried


class Facing(NamedTuple):
    """The direction of each agent's own x axis."""

    cos: Float[Array, " N"]
    sin: Float[Array, " N"]

    @classmethod
    def of(cls, heading: Float[Array, " N"] | None) -> Facing | None:
        return None if heading is None else cls(jnp.cos(heading), jnp.sin(heading))


def in_own_frame(facing: Facing | None, dx: Array, dy: Array) -> tuple[Array, Array]:
    """Vectors (..., N) in each agent's frame: x ahead, and y to its left."""
    if facing is None:
        return dx, dy
    return facing.cos * dx + facing.sin * dy, facing.cos * dy - facing.sin * dx


class Targets(NamedTuple):
    """The things of a world, by kind."""

    agents: Points
    peers: Points | None
    """The agents, with the absent ones far away. It is None if nobody can be absent."""
    objectives: Points
    objects: Points | None

    @classmethod
    def of(cls, world: World, axes: int) -> Targets:
        center, radius = world.body.center[:, :axes], world.body.radius
        peers = objects = None
        if world.absent is not None:
            peers = Points.of(jnp.where(world.absent[:, None], FAR, center), radius)
        if world.objects is not None:
            objects = Points.of(world.objects.center[:, :axes], world.objects.radius)
        return cls(Points.of(center, radius), peers, Points.of(world.objectives[:, :axes]), objects)

    @property
    def most(self) -> int:
        """How many there are of the commonest kind."""
        return max(len(points.ids) for points in self if points is not None)


def in_view(
    obstacles: Obstacles,
    agents: Points,
    targets: Points,
    distance2: Float[Array, "chunk n"],
    reach: Array,
    bins: Int[Array, "chunk n"],
) -> Float[Array, "chunk n"]:
    """`distance2`, made infinite for targets behind a wall or out of reach.

    Each agent tries its targets nearest first, and stops at one in view in each of its `bins`.
    """
    (x, y, *_), (xs, ys, *_) = agents.coords, targets.coords
    # A positive float's bits sort as it does. With the target's place as the last of them, a plain
    # minimum finds the next to try.
    places = (1 << (len(distance2) - 1).bit_length()) - 1
    bits = lax.bitcast_convert_type(lax.stop_gradient(distance2).astype("float32"), jnp.int32)
    keys = bits & ~places | jnp.arange(len(distance2), dtype="int32")[:, None]
    everyone = jnp.arange(len(x), dtype="int32")

    def try_nearest(state: tuple[Array, Array]) -> tuple[Array, Array]:
        keys, _ = state
        next_key = reduce_rows(jnp.minimum, keys)
        asked = next_key < SEEN
        place = jnp.where(asked, next_key & places, 0)
        dx, dy = take(xs[:, 0], place) - x, take(ys[:, 0], place) - y
        hidden = obstacles.between(x, y, dx, dy, asked)
        found = jnp.where(asked & ~hidden, take(bins.ravel(), place * len(x) + everyone), -1)
        keys = jnp.where((bins == found) & (keys > next_key | places) & (keys < SEEN), UNSEEN, keys)
        verdict = jnp.where(asked, jnp.where(hidden, UNSEEN, SEEN), next_key)
        return jnp.where(keys == next_key, verdict, keys), asked.any()

    start = jnp.where(distance2 < reach**2, keys, UNSEEN), jnp.array(True)
    keys, _ = lax.while_loop(lambda state: state[1], try_nearest, start)
    return jnp.where(keys == SEEN, distance2, jnp.inf)


def corrupt_ranges(
    ranges: Array, reach: Array, noise: Coefficient, dropout: Coefficient, key: PRNGKeyArray
) -> Array:
    """`ranges` with normal noise on each return, and some lost. What is empty stays so."""
    noise_key, dropout_key = jax.random.split(key)
    noisy = ranges + noise * jax.random.normal(noise_key, ranges.shape, ranges.dtype)
    kept = (ranges < reach) & (jax.random.uniform(dropout_key, ranges.shape) >= dropout)
    # Fused with an observation's transpose, the draws would be made one at a time.
    return computed_once(jnp.where(kept, noisy.clip(0, reach), reach).astype(ranges.dtype))
