"""What environments are made of: immutable modules that compare and hash by value.

Shapes, counts and modes are static fields. Coefficients are array leaves, so changing one does
not recompile and `vmap` over one randomises it.
"""

import copy
import dataclasses
import inspect
from functools import partial
from typing import Any, Self

import equinox as eqx
import jax
import numpy as np

from swarmsim.base import checks


class Part(eqx.Module):
    """An Equinox module that is hashable although it holds arrays, as `jax.jit(env.step)` needs."""

    def __hash__(self) -> int:
        return hash((type(self), *map(_fingerprint, jax.tree.leaves(self))))

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed, checked as at construction."""
        return dataclasses.replace(self, **changes)

    def arguments(self) -> dict[str, Any]:
        """What the constructor needs to make this part again."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}


def patched[P: eqx.Module](part: P, **changes: Any) -> P:
    """A copy with some fields set as they are given. It suits a subclass with any constructor."""
    twin = copy.copy(part)
    for name, value in changes.items():
        object.__setattr__(twin, name, value)
    return twin


def overrides(part: Any, base: type, *methods: str) -> bool:
    """Whether `part`'s class has its own version of any of these methods of `base`."""
    return any(getattr(type(part), name) is not getattr(base, name) for name in methods)


def requirements(*parts: Any) -> frozenset[str]:
    """All that these parts, or plain functions, name in `requires`."""
    return frozenset(name for part in parts for name in checks.names(getattr(part, "requires", ())))


def listed(parts: Any) -> tuple:
    """A tuple of parts. A bare part is one."""
    return tuple(parts) if isinstance(parts, list | tuple) else (parts,)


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


def option(name: str, valid: tuple[str, ...]) -> Any:
    """A static field for one of some words, by default the first."""
    return eqx.field(
        default=valid[0], converter=partial(checks.choice, name, valid=valid), static=True
    )


def offering(name: str, method: str, default: Any = dataclasses.MISSING) -> Any:
    """A field for any object that has `method`, which is given with its parameters."""

    def check(part: Any) -> Any:
        if part is None and default is None:
            return None
        if isinstance(part, type) or not hasattr(part, method.partition("(")[0]):
            raise ValueError(f"{name} must be an object with a method {method}, got {part!r}")
        return hold(part)

    return eqx.field(default=default, converter=check)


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


def unheld(part: Any) -> Any:
    """What was given to `hold`."""
    return part.__wrapped__ if isinstance(part, Held) else part
