"""Argument checks whose messages name the cause and the fix.

Traced values pass unchecked, so that `vmap` and `grad` can sweep over settings.
"""

import difflib
import inspect
import itertools
import math
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

type Coefficient = jax.Array | np.ndarray | float


def is_traced(*values: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))


def numbers(
    name: str,
    value: Any,
    *,
    at_least: float = -math.inf,
    above: float = -math.inf,
    at_most: float = math.inf,
) -> jax.Array | np.ndarray:
    """`value` as a float array, finite and in range.

    Concrete values stay in NumPy: they keep full precision, and JAX's back end is not started.
    """
    if is_traced(value):
        return jnp.asarray(value, float)
    if not _is_numeric(value):
        raise ValueError(f"{name} must be a number, got {value!r}")
    array = np.array(value, np.float64)
    for holds, rule in (
        (np.abs(array) <= np.finfo(np.float32).max, "finite"),
        (array >= at_least, f"at least {at_least:g}"),
        (array > above, f"above {above:g}"),
        (array <= at_most, f"at most {at_most:g}"),
    ):
        if not holds.all():
            raise ValueError(f"{name} must be {rule}, got {array[~holds].flat[0]:g}")
    return array


def _is_numeric(value: Any) -> bool:
    try:
        return np.asarray(value).dtype.kind in "iuf"
    except ValueError:  # ragged
        return False


def number(name: str, value: Any, **limits: float) -> jax.Array | np.ndarray:
    """One number as an array leaf, so that changing it does not recompile."""
    array = numbers(name, value, **limits)
    if array.ndim:
        raise ValueError(f"{name} must be one number, got shape {array.shape}; sweep with jax.vmap")
    return array


def span(name: str, value: Any, **limits: float) -> jax.Array | np.ndarray:
    """A range (low, high) as an array leaf."""
    ends = numbers(name, value, **limits)
    if ends.shape != (2,):
        raise ValueError(f"{name} must be a range (low, high), got {value!r}")
    if not is_traced(ends) and ends[0] > ends[1]:
        raise ValueError(f"{name} runs from {ends[0]:g} down to {ends[1]:g}; put the low end first")
    return ends


def count(name: str, value: Any, *, at_least: int = 0, at_most: int = 2**31 - 1) -> int:
    """A whole number that sets a shape or a loop, and so cannot be traced."""
    if is_traced(value):
        raise ValueError(f"{name} sets a shape or a loop, so it cannot be traced; pass an int")
    whole = float(number(name, value))
    if not whole.is_integer():
        raise ValueError(f"{name} must be a whole number, got {value!r}")
    if not at_least <= whole <= at_most:
        rule = f"at least {at_least:,}" if whole < at_least else f"at most {at_most:,}"
        raise ValueError(f"{name} must be {rule}, got {int(whole):,}")
    return int(whole)


def counts(name: str, value: Any) -> np.ndarray:
    """An array of whole numbers from 0 up."""
    if is_traced(value):
        raise ValueError(f"{name} cannot be traced; pass ints")
    array = np.asarray(numbers(name, value, at_least=0, at_most=2**31 - 1))
    for fraction in array[array % 1 != 0]:
        raise ValueError(f"{name} must be whole numbers, got {fraction:g}")
    return array.astype(np.int32)


def warn(message: str) -> None:
    """Tell of a setting that is valid but has no effect, at the user's own line."""
    packages = (
        frame.f_globals.get("__package__") or ""
        for frame, _ in traceback.walk_stack(sys._getframe())
    )
    ours = itertools.takewhile(lambda name: name.startswith(("swarmsim", "equinox")), packages)
    warnings.warn(message, stacklevel=1 + len(list(ours)))


def flag(name: str, value: Any) -> bool:
    if is_traced(value) or not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def toggle(name: str, value: Any) -> jax.Array | np.ndarray:
    """True or False as an array leaf, so that switching it does not recompile."""
    if is_traced(value) or getattr(value, "dtype", None) == np.bool_:
        return value
    return np.array(flag(name, value))


def choice(what: str, value: Any, valid: Iterable[str]) -> str:
    """`value` if it is one of `valid`; the error suggests the nearest."""
    by_lower_case = {name.lower(): name for name in sorted(valid)}
    if isinstance(value, str) and value in valid:
        return value
    nearest = difflib.get_close_matches(str(value).lower(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
    listing = ", ".join(by_lower_case.values()) or "none"
    raise ValueError(f"unknown {what} {value!r}.{hint} Valid: {listing}")


def names(value: str | Iterable[str]) -> tuple[str, ...]:
    """A tuple of names. A bare string is one name."""
    return (value,) if isinstance(value, str) else tuple(value)


def arguments(
    owner: str, function: Callable, given: Mapping[str, Any], others: Iterable[str] = ()
) -> dict[str, Any]:
    """`given`, completed with `function`'s defaults. Unknown and missing names are errors.

    `others` are names that the owner takes itself, which an error should list too.
    """
    parameters = inspect.signature(function).parameters.values()
    named = {
        p.name: p.default for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
    }
    if all(p.kind is not p.VAR_KEYWORD for p in parameters):
        for name in given:
            choice(f"{owner} argument", name, [*named, *others])
    complete = {**named, **given}
    for name, value in complete.items():
        if value is inspect.Parameter.empty:
            raise ValueError(f"{owner} needs the argument {name!r}")
    return complete
