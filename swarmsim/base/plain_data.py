"""Parts as JSON, and back.

A part is `{"part": "RandomWalls", "n_obstacles": 3}`, and a function `{"part": "new_coverage"}`.
A user's own part is stored as `{"part": "user.Wheels"}`. A name only ever finds a class that the
program has already defined, so reading a spec imports nothing.
"""

import contextlib
import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import equinox as eqx
import numpy as np

from swarmsim.base import checks
from swarmsim.base.parts import Part, unheld

OWN = "user."
IMPORT_HINT = "If it is your own, add --import FILE_OR_MODULE, or in Python import that first"
_FUNCTIONS: dict[str, Callable] = {}


class NotDefined(ValueError):
    """Data names something that this program has not defined."""


def named[F: Callable](function: F) -> F:
    """Let specs refer to `function` by its name."""
    _FUNCTIONS[function.__name__] = function
    return function


def _is_built_in(kind: type) -> bool:
    return issubclass(kind, Part) and kind.__module__.startswith("swarmsim.")


def _kinds(base: type = Part) -> Iterator[type]:
    kind: type
    for kind in base.__subclasses__():
        if not inspect.isabstract(kind):
            yield kind
        yield from _kinds(kind)


def kind_named(name: Any, base: type = Part, what: str = "part") -> Any:
    """The subclass of `base` that has this name. A user's needs no prefix, unless one of ours has
    the same name.
    """
    own = {kind.__name__: kind for kind in _kinds(base) if not _is_built_in(kind)}
    known = own | {kind.__name__: kind for kind in _kinds(base) if _is_built_in(kind)}
    if isinstance(name, str) and name.startswith(OWN):
        name, known = name.removeprefix(OWN), own
    try:
        return known[checks.choice(what, name, known)]
    except ValueError as error:
        raise NotDefined(f"{error}. {IMPORT_HINT}") from None


def _encode_own(part: Part) -> Any:
    """A user's part as JSON, if that gives the same part back, and else the part."""
    with contextlib.suppress(AttributeError, TypeError, ValueError):
        text = json.dumps({"part": OWN + type(part).__name__, **encode(part.arguments())})
        if eqx.tree_equal(decode(json.loads(text)), part):
            return json.loads(text)
    return part


def encode(value: Any) -> Any:
    """A copy of `value` in JSON's types. What JSON cannot describe stays as it is."""
    value = unheld(value)
    if _is_built_in(type(value)):
        return {"part": type(value).__name__, **encode(value.arguments())}
    if isinstance(value, Part):
        return _encode_own(value)
    if any(value is function for function in _FUNCTIONS.values()):
        return {"part": value.__name__}
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple | frozenset):
        return [encode(item) for item in (sorted(value) if isinstance(value, frozenset) else value)]
    if eqx.is_array(value) and not checks.is_traced(value):
        return np.asarray(value).tolist()
    return value


def decode(value: Any) -> Any:
    """`value` with the parts that it describes built."""
    if type(value) in (list, tuple):
        return type(value)(map(decode, value))
    if not isinstance(value, Mapping):
        return value
    given = {key: decode(item) for key, item in value.items()}
    if "part" not in given:
        return given
    name = given.pop("part")
    is_function = isinstance(name, str) and name in _FUNCTIONS
    build: Any = (lambda: _FUNCTIONS[name]) if is_function else kind_named(name)
    checks.arguments(name, build, given)
    if not is_function and not _is_built_in(build):  # ours convert their own fields
        given = {key: _with_tuples(item) for key, item in given.items()}
    return build(**given)


def _with_tuples(value: Any) -> Any:
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
