"""What environments are made of: immutable modules that compare and hash by value.

Shapes, counts and modes are static fields. Coefficients are array leaves, so changing one does
not recompile and `vmap` over one randomises it.
"""

import dataclasses
from functools import partial
from typing import Any, Self

import equinox as eqx
import jax
import numpy as np

from swarmsim import checks


class Part(eqx.Module):
    """An Equinox module that is hashable although it holds arrays, as `jax.jit(env.step)` needs."""

    def __hash__(self) -> int:
        return hash((type(self), *map(_fingerprint, jax.tree.leaves(self))))

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed, checked as at construction."""
        return dataclasses.replace(self, **changes)


def _fingerprint(leaf: Any) -> Any:
    if eqx.is_array_like(leaf) and not checks.is_traced(leaf):
        return np.asarray(leaf, np.float32).tobytes()
    return type(leaf)


def coefficient(name: str, default: Any = dataclasses.MISSING, **limits: float) -> Any:
    """A field for one checked number, held as an array leaf."""
    return eqx.field(default=default, converter=partial(checks.number, name, **limits))


def whole(name: str, default: Any = dataclasses.MISSING, **limits: int) -> Any:
    """A static field for one checked integer."""
    return eqx.field(default=default, converter=partial(checks.count, name, **limits), static=True)


def switch(name: str, default: bool) -> Any:
    """A static field for True or False."""
    return eqx.field(default=default, converter=partial(checks.flag, name), static=True)


@jax.tree_util.register_static
class Held:
    """Carries a plain function or object through `jax.jit`, and stands in for it."""

    def __init__(self, value: Any):
        self.__wrapped__ = value

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.__wrapped__, name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Held) and [self.__wrapped__] == [other.__wrapped__]

    def __hash__(self) -> int:
        return hash(type(self.__wrapped__))

    def __repr__(self) -> str:
        return repr(self.__wrapped__)


def hold(part: Any) -> Any:
    """`part` in a form that can be a field of a module, whether or not it is a pytree."""
    return Held(part) if jax.tree_util.all_leaves([part]) else part
