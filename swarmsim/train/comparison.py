"""Saved runs side by side. Those that differ only in their seed count as one experiment."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from swarmsim.train.evaluation import Estimate
from swarmsim.train.runs import Location, Run
from swarmsim.train.satisfaction import SatisfactionReport, Spread, saved_report

CURVE_POINTS = 200


class Experiment(NamedTuple):
    recipe: str
    differences: dict[str, Any]
    """The settings that set it apart from the others of its recipe."""
    runs: list[Run]

    @property
    def label(self) -> str:
        return " ".join([self.recipe, *_assignments(self.differences)])

    @property
    def variant(self) -> str:
        """What sets it apart, besides its reward mode."""
        return " ".join(_assignments(_without(self.differences, "reward_mode")))

    @property
    def steps(self) -> int:
        """How long the shortest run trained."""
        return min(run.metrics()[-1]["steps"] for run in self.runs)

    @property
    def reward_mode(self) -> str | None:
        """None unless it is known to be judged by a formula."""
        return _reward_mode(self.runs[0])

    @property
    def has_coverage(self) -> bool:
        """A game has nothing to cover, and always logs 0."""
        return any(row.get("coverage") for run in self.runs for row in run.metrics())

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

    def reports(self) -> list[SatisfactionReport]:
        """Each run's satisfaction report; none unless every run has one."""
        reports = [report for run in self.runs if (report := saved_report(run))]
        return reports if len(reports) == len(self.runs) else []

    def satisfaction(self) -> Spread | None:
        """The mean probability over agents that the formula holds, over seeds."""
        scores = [report.scores[0] for report in self.reports()]
        return Spread.of(scores) if scores else None


class Contest(NamedTuple):
    """Experiments on one environment and formula, whatever reward each learned from."""

    title: str
    experiments: list[Experiment]

    def best_handcrafted(self) -> Experiment | None:
        """Of those that have been evaluated."""
        scored = [
            (score.mean, experiment)
            for experiment in self.experiments
            if experiment.reward_mode == "handcrafted" and (score := experiment.satisfaction())
        ]
        return max(scored, key=lambda pair: pair[0])[1] if scored else None

    def random_play(self) -> float | None:
        """The score from the longest `swarmsim eval --random` of any of the runs."""
        runs = (run for experiment in self.experiments for run in experiment.runs)
        reports = [report for run in runs if (report := saved_report(run, random=True))]
        longest = max(reports, key=lambda report: report.episodes, default=None)
        return None if longest is None else float(longest.scores[0])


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
        if mode := _reward_mode(run):
            spec = spec | {"reward_mode": mode}  # left out, it means "objective"
        own = {**spec, **plan.settings, "steps": plan.steps, "minutes": plan.minutes}
        identity = json.dumps(own, sort_keys=True)
        groups[identity].append(run)
        facts[identity] = own
    return [
        Experiment(facts[key]["recipe"], _differences(facts[key], facts.values()), runs)
        for key, runs in groups.items()
    ]


def contests(directories: Iterable[Location]) -> list[Contest]:
    """The runs in `directories`, by environment and formula; none unless all have a formula."""
    runs = [run for experiment in experiments(directories) for run in experiment.runs]
    if not all(map(_reward_mode, runs)):
        return []
    groups, facts = defaultdict(list), {}
    for run in runs:
        own = _without(run.plan().env or {"recipe": "custom"}, "reward_mode")
        if not (own.get("formula") or own.get("constraint")) and (report := saved_report(run)):
            own["formula"] = report.formulas
        identity = json.dumps(own, sort_keys=True)
        groups[identity].append(run.path)
        facts[identity] = own
    return [
        Contest(_title(facts[key], facts.values()), experiments(paths))
        for key, paths in groups.items()
    ]


def _reward_mode(run: Run) -> str | None:
    spec = run.plan().env or {}
    if spec.get("formula") or spec.get("constraint"):
        return spec.get("reward_mode") or "objective"
    report = saved_report(run)  # the formula may have been attached in Python
    return None if report is None else report.reward_mode


def _title(own: dict[str, Any], every: Iterable[dict[str, Any]]) -> str:
    goal = own.get("formula") or own.get("constraint")
    goals = goal if isinstance(goal, list | tuple) else [goal]
    differences = _without(_differences(own, every), "formula", "constraint")
    return f"{' '.join([own['recipe'], *_assignments(differences)])}: {'; '.join(map(str, goals))}"


def _differences(own: dict[str, Any], every: Iterable[dict[str, Any]]) -> dict[str, Any]:
    peers = [other for other in every if other["recipe"] == own["recipe"]]
    return {name: own[name] for name in own if any(peer.get(name) != own[name] for peer in peers)}


def _assignments(settings: dict[str, Any]) -> list[str]:
    return [f"{name}={value}" for name, value in settings.items()]


def _without(settings: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in names}
