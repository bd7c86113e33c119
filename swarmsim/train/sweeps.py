"""Several policies, each evaluated at several settings of the environment."""

import csv
import io
from collections.abc import Iterable
from typing import Any, NamedTuple

from swarmsim.train.evaluation import Estimate, Evaluation

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # what a spreadsheet would run
FIRST_COLUMNS = ("policy", "seeds", "episodes")


class Row(NamedTuple):
    """One policy at one point of a sweep."""

    policy: str
    point: dict[str, Any]
    seeds: int
    episodes: int
    estimates: dict[str, Estimate]
    """Over the policy's training seeds if it has several, and else over the episodes."""

    @classmethod
    def of(cls, policy: str, point: dict[str, Any], results: list[Evaluation]) -> Row:
        first, *others = results
        estimates = {
            name: Estimate.of([each.estimate(name).mean for each in results] if others else values)
            for name, values in first.measures.items()
        }
        return cls(policy, point, len(results), len(first.measures["return"]), estimates)


class Sweep(NamedTuple):
    points: list[dict[str, Any]]
    """The settings that were tried."""
    shown: list[str]
    """The measures for the table and the plot. The CSV has all."""
    rows: list[Row]

    def to_csv(self) -> str:
        """A line for each row, with the mean and the 95% margin of every measure."""
        names = list(dict.fromkeys(name for row in self.rows for name in row.estimates))
        columns = (column for name in names for column in (name, f"{name}_margin"))
        page = io.StringIO()
        writer = csv.writer(page)
        writer.writerow(_cells([*FIRST_COLUMNS, *self.points[0], *columns]))
        for row in self.rows:
            figures = (each for name in names for each in row.estimates.get(name, (None, None)))
            cells = [row.policy, row.seeds, row.episodes, *row.point.values(), *figures]
            writer.writerow(_cells(cells))
        return page.getvalue()


def _cells(values: Iterable[Any]) -> list[Any]:
    """With text kept as text."""
    return [
        f"'{value}"
        if isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS)
        else value
        for value in values
    ]
