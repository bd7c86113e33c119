"""Sets of cells as bits, 32 columns to a word.

What each agent has seen or heard is one map per agent. Packed, those maps take an eighth of the
memory, and one operation unites 32 cells.
"""

from collections.abc import Sequence
from functools import partial
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Int, Shaped, UInt32

from swarmsim.kernels.batching import on_cpu

WORD = 32
SELECTED_WORDS = 16  # up to here, picking each column's word beats cutting off the last word's rest


def n_words(width: int) -> int:
    return -(-width // WORD)


def pack(mask: Bool[Array, "*n W"]) -> UInt32[Array, "*n words"]:
    """The last axis as bits, lowest first."""
    width = mask.shape[-1]
    used = min(width, WORD)
    padded = jnp.pad(mask, [(0, 0)] * (mask.ndim - 1) + [(0, -width % used)])
    bits = padded.reshape(*mask.shape[:-1], n_words(width), used).astype(jnp.uint32)
    return (bits << jnp.arange(used, dtype=jnp.uint32)).sum(-1, jnp.uint32)


def unpack(
    words: UInt32[Array, "*n words"], width: int, dtype: DTypeLike = bool
) -> Shaped[Array, "*n W"]:
    """The bits as 0 and 1. Ask for floats here: XLA converts booleans slowly."""
    if width % WORD and WORD < width <= SELECTED_WORDS * WORD:
        column, spread = jnp.arange(width, dtype=jnp.uint32), words[..., :1]
        for k in range(1, n_words(width)):
            spread = jnp.where(column >= k * WORD, words[..., k, None], spread)
        bits = spread >> column % WORD
    else:
        used = min(width, WORD)
        bits = words[..., None] >> jnp.arange(used, dtype=jnp.uint32)
        bits = bits.reshape(*words.shape[:-1], n_words(width) * used)[..., :width]
    return (bits & 1).astype(jnp.int32).astype(dtype)


@partial(jax.jit, static_argnames=("width", "dtype"))
def _as_planes(
    words: UInt32[Array, "*n H words"], width: int, dtype: DTypeLike
) -> Shaped[Array, "*n H W"]:
    """`unpack`, kept apart from whatever computes `words`.

    XLA's CPU compiler would fuse the two, and compute each word again for each of its bits. It
    fuses across a barrier too, but not into a branch.
    """
    if not on_cpu():
        return unpack(words, width, dtype)

    def flat(words: Array) -> Array:  # a row of 32 or fewer is too short a loop to vectorise well
        return jax.lax.collapse(unpack(words, width, dtype), -2)

    always = jax.lax.optimization_barrier(True)
    planes = jax.lax.cond(always, flat, lambda words: jnp.zeros_like(flat(words)), words)
    return planes.reshape(*words.shape[:-1], width)


def _lowest(n_bits: Int[Array, "..."]) -> UInt32[Array, "..."]:
    """Words with their lowest `n_bits` set. XLA shifts a bit out of the word to 0."""
    return (jnp.uint32(1) << n_bits.clip(0, WORD).astype(jnp.uint32)) - 1


class CellSet(eqx.Module):
    """Boolean maps with any leading axes. `|`, `&` and `-` work as on sets, and broadcast."""

    words: UInt32[Array, "*n H words"]
    width: int = eqx.field(static=True)

    @classmethod
    def of(cls, cells: CellSet | Bool[Array, "*n H W"]) -> CellSet:
        if isinstance(cells, CellSet):
            return cells
        return cls(pack(jnp.asarray(cells, bool)), cells.shape[-1])

    @classmethod
    def around(cls, cells: Int[Array, "N 2"], radius: int, shape: tuple[int, ...]) -> Self:
        """For each of `cells`, the square within `radius` of it."""
        height, width = shape
        radius = min(radius, max(shape))
        row, col = cells[:, 0, None, None], cells[:, 1, None, None]
        first = jnp.arange(0, width, WORD)
        span = _lowest(jnp.minimum(col + radius + 1, width) - first) & ~_lowest(
            col - radius - first
        )
        return cls(jnp.where(abs(jnp.arange(height)[:, None] - row) <= radius, span, 0), width)

    @classmethod
    def picked(
        cls, cells: Int[Array, "M 2"], picks: Bool[Array, "N M"], shape: tuple[int, ...]
    ) -> Self:
        """N sets, each of those `cells` that its row of `picks` selects."""
        (height, width), (row, col) = shape, cells.T
        # Bits are summed, so a cell that is listed twice must count only where it is first.
        first = ((row == row[:, None]) & (col == col[:, None])).argmax(1)
        bits = jnp.zeros_like(picks.T).at[first].max(picks.T).astype(jnp.uint32)
        bits <<= (col[:, None] % WORD).astype(jnp.uint32)
        words = jnp.zeros((height, n_words(width), len(picks)), jnp.uint32)
        return cls(jnp.moveaxis(words.at[row, col // WORD].add(bits), -1, 0), width)

    @classmethod
    def stack(cls, sets: Sequence[CellSet], leading: tuple[int, ...]) -> Self:
        """The sets along a new axis before the rows, each broadcast to `leading` axes."""
        plane = sets[0].words.shape[-2:]
        words = [jax.lax.collapse(jnp.broadcast_to(s.words, leading + plane), -2) for s in sets]
        return cls(jnp.concatenate(words, -1).reshape(*leading, len(sets), *plane), sets[0].width)

    def adjacent(self) -> CellSet:
        """The cells that share a side with one of these."""
        words = jnp.pad(self.words, [(0, 0)] * (self.words.ndim - 2) + [(1, 1), (1, 1)])
        east = self.words << 1 | words[..., 1:-1, :-2] >> WORD - 1
        west = self.words >> 1 | words[..., 1:-1, 2:] << WORD - 1
        on_grid = _lowest(self.width - jnp.arange(0, self.width, WORD))
        return CellSet(
            east & on_grid | west | words[..., :-2, 1:-1] | words[..., 2:, 1:-1], self.width
        )

    @property
    def mask(self) -> Bool[Array, "*n H W"]:
        return unpack(self.words, self.width)

    def planes(self, dtype: DTypeLike) -> Shaped[Array, "*n H W"]:
        return _as_planes(self.words, self.width, dtype)

    def __or__(self, other: CellSet) -> CellSet:
        return CellSet(self.words | other.words, self.width)

    def __and__(self, other: CellSet) -> CellSet:
        return CellSet(self.words & other.words, self.width)

    def __sub__(self, other: CellSet) -> CellSet:
        return CellSet(self.words & ~other.words, self.width)
