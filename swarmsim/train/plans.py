"""What a run was asked to do, as run.json holds it, and how to read that of earlier versions."""

import inspect
import json
from typing import Any, NamedTuple, Self

from swarmsim.base import checks
from swarmsim.base.plain_data import encode
from swarmsim.core.registry import factory_of, list_envs

FORMAT = 2
MAX_SEED, MAX_STEPS = 2**32 - 1, 2**53


class Plan(NamedTuple):
    """The contents of run.json."""

    env: dict[str, Any] | None
    """The spec, or None for an environment that JSON cannot describe."""
    seed: int
    steps: int | None
    minutes: float | None
    settings: dict[str, Any]
    design: dict[str, Any]
    headline: str | None = None
    """The logged measure that says how well the task is done."""
    start_from: str | None = None
    """The run whose weights it began with."""

    def checked(self) -> Self:
        """The plan, if every entry is of the right kind."""
        kinds = {"env": dict | None, "settings": dict, "design": dict}
        for name, kind in (kinds | dict.fromkeys(["headline", "start_from"], str | None)).items():
            if not isinstance(getattr(self, name), kind):
                raise ValueError(f"{name} cannot be {getattr(self, name)!r}")
        if self.env is not None and not isinstance(self.env.get("recipe"), str):
            raise ValueError("env names no recipe")
        steps, minutes = self.steps, self.minutes
        if steps is None and minutes is None:
            raise ValueError("it has neither steps nor minutes")
        if steps is not None:
            steps = checks.count("steps", steps, at_least=1, at_most=MAX_STEPS)
        if minutes is not None:
            minutes = float(checks.number("minutes", minutes, above=0))
        seed = checks.count("seed", self.seed, at_most=MAX_SEED)
        return self._replace(seed=seed, steps=steps, minutes=minutes)

    @property
    def spec(self) -> dict[str, Any] | None:
        """`env`, with the defaults of any settings that its recipe has gained since."""
        if self.env is None or self.env["recipe"] not in list_envs():
            return self.env
        parameters = inspect.signature(factory_of(self.env["recipe"])).parameters.values()
        defaults = {
            each.name: each.default for each in parameters if each.default is not each.empty
        }
        return {"recipe": None} | (as_json(encode(defaults)) or {}) | self.env


def from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew one network, and marked the kinds of views and actions in its own way."""
    design = dict(stored["design"])
    network = {"part": "MLP", "hidden": design.pop("hidden"), "recurrent": design.pop("recurrent")}
    for name in ("view", "actions"):
        fields = dict(design[name])
        design[name] = {"part": fields.pop("kind"), **fields}
    if design["view"]["part"] == "LidarView":
        design["view"] |= {"floor": 0.1, "faces_crowds": False}
    added = {"network": network, "scripted": []}
    return stored | {
        "settings": stored["settings"] | added | {"script": {"part": "ScriptedPolicy"}},
        "design": design | added | {"script": None},
    }


def as_json(encoded: Any) -> Any:
    """`encoded` as JSON gives it back, or None if some of it exists only in Python."""
    try:
        return json.loads(json.dumps(encoded))
    except TypeError, ValueError:
        return None
