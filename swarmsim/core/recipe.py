"""How an environment was made, kept so that it can be described and made again."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

import equinox as eqx
import jax
import numpy as np

from swarmsim.base import checks
from swarmsim.base.parts import Held, Part, hold, patched
from swarmsim.base.plain_data import decode
from swarmsim.core.randomization import Randomization

_COMMON: dict[tuple[str, ...], Callable[..., Any]] = {}


def add_common_settings(apply: Callable[..., Any], *names: str) -> None:
    """Let each recipe take these settings, through `apply(env, **settings)`, unless it has its own.

    A spec holds them only if they were given.
    """
    _COMMON[names] = apply


def common_settings(factory: Callable[..., Any]) -> list[str]:
    """The common settings that `factory` leaves to its recipe."""
    own = inspect.signature(factory).parameters
    return [name for names in (*_COMMON, ["randomize"]) for name in names if name not in own]


def embedding[F: Callable](**readers: Callable[..., Any]) -> Callable[[F], F]:
    """Have `make` replace these settings, such as paths, by the contents that `readers` give.

    The factory and the spec get the contents, so a spec needs no file beside it. They are read in
    order, and a reader's further parameters name other settings that it wants to see.
    """

    def mark(factory: F) -> F:
        vars(factory)["readers"] = readers
        return factory

    return mark


def passing_on[F: Callable](
    *callees: Callable[..., Any], without: Collection[str] = ()
) -> Callable[[F], F]:
    """Declare that a factory's `**settings` are the keyword-only parameters of these functions.

    `make` then checks their names, and a spec and `swarmsim list` show their defaults.
    """

    def mark(factory: F) -> F:
        functions: list[Callable[..., Any]] = [factory, *callees, factory]  # its own lead, and win
        settings = {
            name: parameter
            for function in functions
            for name, parameter in inspect.signature(function).parameters.items()
            if parameter.kind is parameter.KEYWORD_ONLY and name not in without
        }
        vars(factory)["__signature__"] = inspect.Signature(list(settings.values()))
        return factory

    return mark


class Recipe(Part):
    """A registered name, its factory, and every setting.

    Numbers are stored as array leaves, so that environments which differ only in them still
    share compiled code.
    """

    name: str = eqx.field(static=True)
    factory: Callable[..., Any] = eqx.field(static=True)
    stored: dict[str, Any]

    @classmethod
    def cook(cls, name: str, factory: Callable[..., Any], given: Mapping[str, Any]) -> Any:
        """The factory's environment, knowing its recipe."""
        given, others = decode(given), common_settings(factory)
        common = {key: given.pop(key) for key in others if key in given}
        settings = _like_defaults(factory, checks.arguments(name, factory, given, others))
        for setting, read in getattr(factory, "readers", {}).items():
            beside = list(inspect.signature(read).parameters)[1:]
            settings[setting] = read(settings[setting], *(settings[other] for other in beside))

        def build(**changes: Any) -> Any:
            own = {key: value for key, value in changes.items() if key not in others}
            env = factory(**checks.arguments(name, factory, settings | own, others))
            if not hasattr(env, "recipe"):
                raise ValueError(f"the factory of {name!r} must return an Env, got {env!r}")
            extra = common | {key: value for key, value in changes.items() if key in others}
            for names, apply in _COMMON.items():
                env = apply(env, **{key: extra[key] for key in names if key in extra})
            return env

        ranges = common.get("randomize")
        env = build() if ranges in (None, {}) else Randomization.build(build, ranges, settings)
        stored = {key: _store(value) for key, value in (settings | common).items()}
        return patched(env, recipe=cls(name, factory, stored))

    def settings(self) -> dict[str, Any]:
        """A fresh copy of the settings, with numbers as Python's."""
        return _like_defaults(self.factory, jax.tree.map(_restore, self.stored, is_leaf=_is_opaque))

    def remake(self, **changes: Any) -> Any:
        return self.cook(self.name, self.factory, self.settings() | changes)


def _like_defaults(factory: Callable[..., Any], settings: dict[str, Any]) -> dict[str, Any]:
    """Floats and tuples where the factory's defaults are. Storage and JSON lose those types."""
    converted = dict(settings)
    for name, parameter in inspect.signature(factory).parameters.items():
        kind = type(parameter.default)
        if (type(settings.get(name)), kind) in ((int, float), (list, tuple)):
            converted[name] = kind(settings[name])
    return converted


def _is_opaque(node: Any) -> bool:
    return isinstance(node, eqx.Module | Held)


def _store(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _store(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_store(item) for item in value]
        all_numbers = items and all(
            isinstance(item, np.ndarray) and not item.ndim for item in items
        )
        return np.array(items) if all_numbers else items
    if isinstance(value, jax.Array):
        return value
    if eqx.is_array_like(value):
        return np.array(value, bool if np.asarray(value).dtype == bool else np.float64)
    return hold(value)


def _restore(value: Any) -> Any:
    if isinstance(value, Held):
        return value.__wrapped__
    if not eqx.is_array(value) or checks.is_traced(value):
        return value
    array = np.asarray(value)
    is_whole = array.dtype.kind == "f" and (array % 1 == 0).all() and (abs(array) < 2**53).all()
    return (array.astype(np.int64) if is_whole else array).tolist()
