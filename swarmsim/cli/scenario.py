"""Scenario files: a spec in TOML or JSON, whose errors name their line."""

import json
import re
import tomllib
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from swarmsim.core.env import Env
from swarmsim.core.registry import make_from
from swarmsim.world.map_text import is_path

MAX_BYTES = 2**24


class RepeatedKey(ValueError):
    pass


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, times in Counter(key for key, _ in pairs).items():
        if times > 1:
            raise RepeatedKey(key)
    return dict(pairs)


PARSERS: dict[str, Callable[[str], Any]] = {
    ".toml": tomllib.loads,
    ".json": json.JSONDecoder(object_pairs_hook=_unique).decode,
}


class Scenario(NamedTuple):
    path: Path
    text: str

    @classmethod
    def read(cls, path: Path) -> Scenario:
        if not path.is_file():
            raise ValueError(f"there is no scenario file {path}")
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"{path} is over {MAX_BYTES >> 20} MB, the limit for a scenario file")
        try:
            return cls(path, path.read_text("utf-8-sig"))
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise ValueError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8") from error

    def spec(self) -> dict[str, Any]:
        """What the file says, with each `map` found from the file's own folder."""
        try:
            spec = PARSERS[self.path.suffix.lower()](self.text + "\n")  # or TOML may name no line
        except RepeatedKey as key:
            raise self._error(f"{str(key)!r} is given twice; keep one", str(key)) from key
        except (ValueError, RecursionError) as error:  # both parsers give the line
            raise self._error(error) from error
        if not isinstance(spec, dict):
            raise self._error('a scenario is an object, as in {"recipe": "swarmRoller"}')
        return self._with_maps_found(spec)

    def _with_maps_found(self, table: dict[str, Any]) -> dict[str, Any]:
        found = {k: self._with_maps_found(v) if type(v) is dict else v for k, v in table.items()}
        if is_path(table.get("map")):
            found["map"] = str((self.path.parent / Path(table["map"]).expanduser()).absolute())
        return found

    def make(self, changes: Mapping[str, Any]) -> Env:
        """The file's environment, with `changes` in place of its own settings."""
        spec = self.spec() | dict(changes)
        try:
            return make_from(spec)
        except (ValueError, OSError) as error:
            culprit = _culprit(spec, str(error))
            if culprit in changes:
                raise
            raise self._error(error, culprit) from error

    def _error(self, problem: object, key: str | None = None) -> ValueError:
        line = None if key is None else self._line_of(key)
        return ValueError(f"{self.path}{f', line {line}' if line else ''}: {problem}")

    def _line_of(self, key: str) -> int | None:
        """The line that sets `key`. A nested key of the same name stands further right."""
        pattern = re.compile(rf"""^([^#]*?)(?<![\w"'-])["']?{re.escape(key)}["']?\s*[=:.\]]""")
        matches = enumerate(map(pattern.match, self.text.split("\n")), 1)
        columns = {line: match.end(1) for line, match in matches if match}
        return min(columns, key=columns.__getitem__, default=None)


def _culprit(spec: Mapping[str, Any], message: str) -> str | None:
    """The key without which this error does not arise, trying first those that it names."""
    words = set(re.findall(r"\w+", message))
    for key in sorted(spec, key=lambda key: (key == "recipe", key not in words)):
        try:
            with warnings.catch_warnings(action="ignore"):
                make_from({name: value for name, value in spec.items() if name != key})
        except (ValueError, OSError) as error:
            if str(error) == message:
                continue
        return key
    return None
