"""How a network looks at an observation: fixed transforms that make it easier to learn from.

A view reads one agent's observation and nothing else. It has no parameters.
"""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from swarmsim.base.checks import Coefficient
from swarmsim.base.parts import Part, coefficient, switch, whole

MAX_SIDE = 16  # larger planes are averaged down to this
FALLOFFS = (1.0, 4.0)  # in radii: one for contact, one for the neighbourhood
FINE = 0.002  # a floor that lets small differences in distance show
BAND_STARTS = (-6, -3, -2, -1, 0, 1, 2, 3, 4, 7)  # offsets in cells; the outer bands are endless


class View(Part):
    """The observation as it is, flattened."""

    @property
    def floor(self) -> Coefficient:
        """Added to each feature's variance before it is standardised, so rare ones stay small."""
        return 0.1

    def features(self, obs: Float[Array, "N ..."]) -> Float[Array, "N features"]:
        """What the network gets for each agent's observation."""
        if obs.ndim == 4:
            rows, cols = (np.arange(n) * min(n, MAX_SIDE) // n for n in obs.shape[2:])
            obs = _average(obs, *(np.eye(band[-1] + 1)[band][None] for band in (rows, cols)))
        return obs.reshape(len(obs), -1)

    def to_world(self, obs: Float[Array, "N ..."], action: Array) -> Array:
        """An action that was chosen from `features(obs)`, in the world's axes."""
        return action

    def fixed_axes(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The sizes that an observation must share with those trained on."""
        return shape

    def apart(self, features: Array) -> tuple[Array, Float[Array, "... slots width"]]:
        """The agent's own features, and a row for each neighbour, whose last number is its mask."""
        raise ValueError(
            "a network that attends needs an observation that lists neighbours, and declares "
            "them with a NeighborView; use sensors=Neighbors(), obs=NeighborObs()"
        )


class NeighborView(View):
    """A vector with a row for each neighbour. A row ends with 1 if it holds one, and else 0."""

    start: int = whole("start")
    """Where the first row begins."""
    count: int = whole("count", at_least=1)
    """How many rows follow one another."""
    width: int = whole("width", at_least=2)
    """The numbers in each."""

    @property
    def floor(self) -> Coefficient:
        return FINE

    def apart(self, features: Array) -> tuple[Array, Float[Array, "... slots width"]]:
        edges = [self.start, self.start + self.count * self.width]
        before, rows, after = jnp.split(features, edges, -1)
        rows = rows.reshape(*rows.shape[:-1], self.count, self.width)
        return jnp.concatenate([before, after], -1), rows


class MapView(View):
    """Planes centred on the agent: cell by cell nearby, and averaged over bands farther out."""

    own_plane: int = whole("own_plane")
    """The plane that marks the agent's cell."""

    def features(self, obs: Float[Array, "N C H W"]) -> Float[Array, "N features"]:
        def bands(marks: Float[Array, "N cells"]) -> Float[Array, "N cells bands"]:
            offset = jnp.arange(marks.shape[1]) - marks.argmax(1, keepdims=True)
            band = (offset[..., None] >= np.array(BAND_STARTS)).sum(-1, keepdims=True)
            return (band == np.arange(len(BAND_STARTS) + 1)).astype(obs.dtype)

        own = obs[:, self.own_plane]
        # Centred, the agent's own plane says nothing. Filled, it shows where the map ends.
        planes = obs.at[:, self.own_plane].set(1)
        return _average(planes, bands(own.max(2)), bands(own.max(1))).reshape(len(obs), -1)

    def fixed_axes(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape[:1]


def _average(planes: Float[Array, "N C H W"], rows: Any, cols: Any) -> Float[Array, "N C h w"]:
    """The mean over each block, given which band every row and column is in."""
    rows, cols = (jnp.asarray(band / band.sum(1, keepdims=True).clip(1)) for band in (rows, cols))
    return jnp.einsum("nchw,nhi,nwj->ncij", planes, rows, cols)


class LidarView(View):
    """A `LidarObs`, with near readings magnified.

    If `turn`, the agent faces its nearest objective, and is mirrored so that more objectives lie
    to its left. What it learns in one heading then holds in all. Its axes are among the features,
    so nothing is lost.
    """

    rays: int = whole("rays", at_least=1)
    """The bins of each scan."""
    reach: Float[Array, ""] = coefficient("reach", above=0)
    """The LiDAR's range, in radii."""
    spin: bool = switch("spin", True)
    """Whether the observation holds the spin."""
    turn: bool = switch("turn", True)
    """Whether to turn and mirror. The actions must then be in the world's axes."""
    scans: int = whole("scans", 2, at_least=2)
    """How many scans follow one another. The objectives' comes first, then the peers'."""
    faces_crowds: bool = switch("faces_crowds", True)
    """Whether an agent with no objective within half the range faces a crowd that is nearer."""
    floor: Coefficient = coefficient("floor", FINE, above=0)

    def features(self, obs: Float[Array, "N F"]) -> Float[Array, "N features"]:
        motion, scans, extras = self._split(obs)
        if self.turn:
            facing, side = self._heading(self._landmarks(scans))
            axes = self._axes(facing, side)
            order = (facing + side * np.arange(self.rays)) % self.rays
            scans = jnp.take_along_axis(scans, order[:, None], 2, mode="promise_in_bounds")
            turned = [_transform(axes, side, motion[:, :2]), axes.reshape(-1, 4)]
            if self.spin:
                turned.append(_transform(axes, side, motion[:, 2:]))
            motion = jnp.concatenate(turned, 1)
        scans = scans.reshape(len(obs), -1)
        near = [scans * jnp.exp((scans - 1) * self.reach / falloff) for falloff in FALLOFFS]
        return jnp.concatenate([motion, *near, extras], 1)

    def to_world(self, obs: Float[Array, "N F"], action: Array) -> Array:
        if not self.turn:
            return action
        facing, side = self._heading(self._landmarks(self._split(obs)[1]))
        return _transform(self._axes(facing, side).mT, side, action)

    def _split(self, obs: Array) -> tuple[Array, Float[Array, "N scans rays"], Array]:
        start = 5 if self.spin else 2
        motion, scans, extras = jnp.split(obs, [start, start + self.scans * self.rays], 1)
        return motion, scans.reshape(-1, self.scans, self.rays), extras

    def _landmarks(self, scans: Float[Array, "N scans rays"]) -> Float[Array, "N rays"]:
        """What to face. A wall fills one bin, and a crowd several."""
        objectives, peers = scans[:, 0], scans[:, 1]
        if not self.faces_crowds:
            return objectives
        crowds = (jnp.roll(peers, 1, 1) + 1.2 * peers + jnp.roll(peers, -1, 1)) / 3.2
        is_near = objectives.max(1, keepdims=True) > 0.5
        return jnp.where(is_near, objectives, jnp.maximum(objectives, crowds))

    def _heading(self, objectives: Float[Array, "N rays"]) -> tuple[Array, Array]:
        """The bin to face, and -1 where mirrored, else 1."""
        facing = objectives.argmax(1, keepdims=True)
        left = self._axes(facing, jnp.ones_like(facing))[:, 1]
        x, y = self._bearings().T
        lean = (objectives**4 * (left[:, :1] * x + left[:, 1:] * y)).sum(1, keepdims=True)
        return facing, jnp.where(lean < -1e-5, -1, 1)  # a tie is not left to rounding

    def _axes(self, facing: Array, side: Array) -> Float[Array, "N 2 2"]:
        ahead = jnp.asarray(self._bearings())[facing[:, 0]]
        return jnp.stack([ahead, side * jnp.stack([-ahead[:, 1], ahead[:, 0]], 1)], 1)

    def _bearings(self) -> np.ndarray:
        angle = (np.arange(self.rays) + 0.5) * 2 * math.pi / self.rays - math.pi
        return np.stack([np.cos(angle), np.sin(angle)], 1)


def _transform(axes: Float[Array, "N 2 2"], side: Array, vector: Array) -> Array:
    """Two components are a velocity or force. Three are a spin or torque, which a mirror flips."""
    planar = axes[..., 0] * vector[:, :1] + axes[..., 1] * vector[:, 1:2]
    return planar if vector.shape[1] == 2 else side * jnp.concatenate([planar, vector[:, 2:]], 1)
