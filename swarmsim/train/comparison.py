"""Saved runs side by side. Those that differ only in their seed count as one experiment."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from swarmsim.train.evaluation import Estimate
from swarmsim.train.runs import Location, Run

CURVE_POINTS = 200


class Experiment(NamedTuple):
    label: str
    runs: list[Run]

    def curves(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Steps, and each run's metric at those steps, over the stretch that all runs have."""
        logs = [
            np.array([(row["steps"], row[name]) for row in rows if row.get(name) is not None])
            for rows in (run.metrics() for run in self.runs)
        ]
        if any(not len(log) for log in logs):
            return np.empty(0), np.empty((len(logs), 0))
        first, last = max(log[0, 0] for log in logs), min(log[-1, 0] for log in logs)
        steps = np.linspace(first, last, CURVE_POINTS if first < last else int(first == last))
        return steps, np.array([np.interp(steps, *log.T) for log in logs])

    def trained(self, name: str) -> Estimate | None:
        """A metric's last logged value, over seeds."""
        return _over_seeds([run.metrics()[-1].get(name) for run in self.runs])

    def evaluated(self, name: str) -> Estimate | None:
        """A measure from `swarmsim eval`, over seeds; None unless every run has been evaluated."""
        reports = [run.evaluation() or {} for run in self.runs]
        return _over_seeds([report.get(name, {}).get("mean") for report in reports])


def _over_seeds(values: list[float | None]) -> Estimate | None:
    return None if None in values else Estimate.of(values)


def experiments(directories: Iterable[Location]) -> list[Experiment]:
    """The runs in `directories`, grouped, and labelled with what sets each group apart."""
    groups, facts = defaultdict(list), {}
    for run in {run.path.resolve(): run for run in map(Run, directories)}.values():
        plan = run.plan()
        if not run.metrics():
            raise ValueError(f"{run.path} has no metrics yet; wait, or train it with --resume")
        # Without a spec, nothing shows that two runs had the same environment.
        spec = plan.env or {"recipe": str(run.path)}
        own = {**spec, **plan.settings, "steps": plan.steps, "minutes": plan.minutes}
        identity = json.dumps(own, sort_keys=True)
        groups[identity].append(run)
        facts[identity] = own
    return [Experiment(_label(facts[key], facts.values()), runs) for key, runs in groups.items()]


def _label(own: dict[str, Any], every: Iterable[dict[str, Any]]) -> str:
    peers = [other for other in every if other["recipe"] == own["recipe"]]
    differing = [name for name in own if any(other.get(name) != own[name] for other in peers)]
    return " ".join([own["recipe"], *(f"{name}={own[name]}" for name in differing)])
