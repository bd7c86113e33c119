"""A tree's small arrays joined into few, since each costs a microsecond or two in every call."""

import math
from itertools import accumulate, pairwise
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree

LARGEST = 512  # numbers; to copy more, for each of a batch, would cost what joining saves


class Bundler:
    """Joins trees that are like `model` into one array for each type, and parts them again."""

    def __init__(self, model: PyTree):
        leaves = jax.tree.leaves(model)
        self._structure: Any = jax.tree.structure(model)
        self._types = [leaf.dtype for leaf in leaves]
        self._shapes = [leaf.shape for leaf in leaves]
        groups: dict[Any, list[int]] = {}
        for i, leaf in enumerate(leaves):
            groups.setdefault(str(leaf.dtype) if leaf.size <= LARGEST else i, []).append(i)
        self._groups = list(groups.values())
        self._places: dict[int, tuple[int, slice | None]] = {}
        for which, group in enumerate(self._groups):
            ends = [0, *accumulate(math.prod(self._shapes[i]) for i in group)]
            for i, span in zip(group, pairwise(ends), strict=True):
                self._places[i] = which, slice(*span) if len(group) > 1 else None

    def join(self, tree: PyTree) -> list[Array]:
        leaves = list(
            map(jnp.asarray, self._structure.flatten_up_to(tree), self._types, strict=True)
        )
        return [
            jnp.concatenate([leaves[i].ravel() for i in group]) if group[1:] else leaves[group[0]]
            for group in self._groups
        ]

    def part(self, bundles: list) -> PyTree:
        """The tree, from JAX's arrays or NumPy's. Any leading axes are kept."""
        leaves = []
        for i, shape in enumerate(self._shapes):
            which, span = self._places[i]
            array = bundles[which]
            leaves.append(array[..., span].reshape(array.shape[:-1] + shape) if span else array)
        return self._structure.unflatten(leaves)
