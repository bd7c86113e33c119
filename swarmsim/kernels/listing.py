"""Going through each point's nearby targets in order of index, for all points at once."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int

from swarmsim.kernels.nearby import (
    NOBODY,
    AllPairs,
    Candidates,
    Points,
    fold_rows,
    pad,
    reduce_rows,
)

END = 2**31 - 1  # follows every index
WORD = 32

type Test = Callable[[Points, Points], Array]


class Cursor(NamedTuple):
    """Where each point stands among its targets."""

    target: Int[Array, " n"]
    """END, once it has had them all."""
    spare: Int[Array, " n"] | None = None
    has_spare: Bool[Array, ""] | None = None


def in_order(candidates: Candidates, n: int, test: Test) -> tuple[Cursor, Callable]:
    """A cursor on the first target that passes `test`, and the function that moves one on."""
    nobody = jnp.full(n, NOBODY, "int32")
    if isinstance(candidates, AllPairs):
        following = _by_bits(candidates, test)
        return following(Cursor(nobody)), following

    def visit(result: tuple, points: Points, targets: Points) -> tuple:
        two, after = result
        passes = test(points, targets) & (targets.ids > after)
        return fold_rows(_keep_least_two, two, jnp.where(passes, targets.ids, END)), after

    def search(cursor: Cursor) -> Cursor:
        (first, second), _ = candidates.fold(visit, ((jnp.full_like(nobody, END),) * 2, cursor[0]))
        return Cursor(first, second, jnp.array(True))

    def use_spare(cursor: Cursor) -> Cursor:
        return cursor._replace(target=cursor.spare, has_spare=jnp.array(False))  # type: ignore[arg-type]

    return search(Cursor(nobody)), lambda at: lax.cond(at.has_spare, use_spare, search, at)


def _keep_least_two(two: tuple[Array, Array], index: Array) -> tuple[Array, Array]:
    return jnp.minimum(two[0], index), jnp.minimum(two[1], jnp.maximum(two[0], index))


def _by_bits(pairs: AllPairs, test: Test) -> Callable[[Cursor], Cursor]:
    """In a small scene one pass marks them all: bit k of word w stands for target 32 w + k."""
    padded = pad(pairs.targets, -len(pairs.targets.ids) % WORD)
    targets = jax.tree.map(lambda array: array.reshape(-1, WORD).T[..., None], padded)
    bits = (jnp.uint32(1) << jnp.arange(WORD, dtype="uint32"))[:, None, None]
    words = reduce_rows(jnp.bitwise_or, jnp.where(test(pairs.points, targets), bits, 0))
    firsts = WORD * jnp.arange(len(words), dtype="int32")[:, None]

    def following(cursor: Cursor) -> Cursor:
        passed = ((cursor.target - firsts).clip(-1, WORD - 1) + 1).astype("uint32")
        left = words >> passed << passed
        lowest = lax.population_count(~left & (left - 1)).astype("int32")
        return Cursor(reduce_rows(jnp.minimum, jnp.where(left != 0, firsts + lowest, END)))

    return following
