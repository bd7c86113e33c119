"""How often a policy satisfies its formula, and how sure that figure is.

Episodes are independent, so by Hoeffding's inequality an agent's true probability lies within
sqrt(ln(2/δ) / 2n) of its share of successes, except with probability δ. Dividing δ among the
agents gives intervals that hold for all of them at once.
"""

import contextlib
import dataclasses
import json
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float

from swarmsim.base import checks
from swarmsim.base.files import check_format, write_atomically
from swarmsim.core.env import Env
from swarmsim.train.clauses import all_clauses, info_key
from swarmsim.train.evaluation import Evaluation
from swarmsim.train.runs import Location, Run

FORMAT = 2  # format 1 has no counts for the team, the clauses, or an agent's own episodes
CLAUSE = ("clause", "held", "asked")
THRESHOLD, DELTA = 0.5, 0.05
REPORT_FILE, RANDOM_FILE = "satisfaction_report.json", "satisfaction_random.json"


class Count(NamedTuple):
    """One policy's successes, by agent. Only a trained policy has a seed and steps."""

    seed: int | None
    trained_steps: int | None
    successes: tuple[int, ...]
    team: int | None = None
    """The episodes in which the formula held for every agent that was present."""
    clauses: tuple[tuple[str, int, int], ...] = ()
    """Each top-level clause, with how often it held, and how often it was asked of an agent."""
    episodes: tuple[int, ...] | None = None
    """In how many each agent was present, if not in all."""


@dataclasses.dataclass(frozen=True)
class SatisfactionReport:
    """Successes per training seed and agent. All else is worked out from them."""

    formulas: tuple[str, ...]
    """One for each group, or one for all."""
    reward_mode: str
    actions: str
    steps: int
    episodes: int
    threshold: float
    delta: float
    seeds: tuple[Count, ...]

    def __post_init__(self) -> None:
        check_levels(self.threshold, self.delta)
        checks.count("episodes", self.episodes, at_least=1)
        successes = [count.successes for count in self.seeds]
        if not checks.numbers("successes", successes, at_least=0, at_most=self.episodes).size:
            raise ValueError("a report needs at least one seed and one agent")
        checks.numbers("an agent's episodes", self.trials, at_least=1, at_most=self.episodes)
        checks.numbers("the share of successes", self.probabilities, at_most=1)
        for count in self.seeds:
            checks.count("the team's successes", count.team or 0, at_most=self.episodes)
            for clause, held, asked in count.clauses:
                checks.count(clause, held, at_most=checks.count(clause, asked, at_least=1))

    @classmethod
    def of(
        cls,
        env: Env,
        evaluation: Evaluation,
        run: Location | None = None,
        *,
        threshold: float = THRESHOLD,
        delta: float = DELTA,
        actions: str = "sampled",
    ) -> Self:
        """The report on what `evaluate` found in `env`, for the policy trained in `run`."""
        judges = env.mission.judges
        if not judges or "cum_reward" not in evaluation.info:
            raise ValueError("a satisfaction report needs a formula or constraint for every agent")
        present = evaluation.info["present"]
        verdicts = (evaluation.info["cum_reward"] > 0) & present
        trials, clauses = present.sum(0), []
        for clause in all_clauses(judges):
            outcomes = evaluation.info.get(info_key(clause), np.full(present.shape, np.nan))[
                present
            ]
            if asked := int(np.isfinite(outcomes).sum()):
                clauses.append((clause, int(np.nansum(outcomes)), asked))
        seed = None if run is None else Run(run).plan().seed
        trained_steps = None if run is None else Run(run).checkpoint().steps
        count = Count(
            seed,
            trained_steps,
            tuple(verdicts.sum(0)[trials > 0].tolist()),
            int(evaluation.measures["team_satisfaction"].sum()),
            tuple(clauses),
            None if present.all() else tuple(trials[trials > 0].tolist()),
        )
        is_objective = all(judge.reward_mode == "objective" for judge in judges)
        return cls(
            formulas=tuple(formula for judge in judges for formula in judge.formulas),
            reward_mode="objective" if is_objective else "handcrafted",
            actions=actions,
            steps=evaluation.steps,
            episodes=len(verdicts),
            threshold=float(threshold),
            delta=float(delta),
            seeds=(count,),
        )

    @classmethod
    def gather(cls, reports: Iterable[Self]) -> Self:
        """Reports that were measured alike, as one with all their seeds."""
        first, *others = reports
        for name in vars(first).keys() - {"seeds"}:
            if any(getattr(other, name) != getattr(first, name) for other in others):
                raise ValueError(f"these reports differ in {name}, so they cannot be gathered")
        seeds = tuple(count for report in (first, *others) for count in report.seeds)
        return dataclasses.replace(first, seeds=seeds)

    @property
    def trials(self) -> Float[np.ndarray, "seeds N"]:
        """In how many episodes each agent took part."""
        every = len(self.seeds[0].successes) * [self.episodes]
        return np.array([count.episodes or every for count in self.seeds])

    @property
    def probabilities(self) -> Float[np.ndarray, "seeds N"]:
        """Each agent's share of successes."""
        return np.array([count.successes for count in self.seeds]) / self.trials

    @property
    def team(self) -> float | None:
        """How often the formula held for the whole team at once, over all seeds."""
        counts = [count.team for count in self.seeds if count.team is not None]
        return sum(counts) / len(counts) / self.episodes if counts else None

    @property
    def clauses(self) -> dict[str, float]:
        """How often each top-level clause held for the agents that it was asked of."""
        totals: dict[str, Any] = {}
        for clause, *counts in (each for count in self.seeds for each in count.clauses):
            totals[clause] = totals.get(clause, 0) + np.array(counts)
        return {clause: float(held / asked) for clause, (held, asked) in totals.items()}

    @property
    def scores(self) -> Float[np.ndarray, " seeds"]:
        """Each seed's mean over agents."""
        return self.probabilities.mean(1)

    def margin(self, joint: bool = False) -> float:
        """Half the width of an agent's interval; if `joint`, of those that hold together.

        Where agents are sometimes absent, it is that of the one who took part least.
        """
        delta = self.delta / self.probabilities.shape[1] if joint else self.delta
        return math.sqrt(math.log(2 / delta) / (2 * self.trials.min()))

    def clears(self, joint: bool = False) -> np.ndarray:
        """Whose interval lies wholly above the threshold, by seed and agent."""
        return self.probabilities - self.margin(joint) > self.threshold

    def to_json(self) -> dict[str, Any]:
        signs = np.array([-1, 1])
        single, joint = (
            (self.probabilities[..., None] + signs * self.margin(joint)).clip(0, 1)
            for joint in (False, True)
        )
        columns = {
            "successes": np.array([count.successes for count in self.seeds]),
            "episodes": self.trials,
            "probability": self.probabilities,
            "interval": single,
            "above_threshold": self.clears(),
            "joint_interval": joint,
            "jointly_above_threshold": self.clears(joint=True),
        }
        seeds = [
            {
                "seed": count.seed,
                "trained_steps": count.trained_steps,
                "score": score,
                "team_successes": count.team,
                "clauses": [dict(zip(CLAUSE, each, strict=True)) for each in count.clauses],
                "agents": [
                    {name: column[row, agent].tolist() for name, column in columns.items()}
                    for agent in range(len(count.successes))
                ],
            }
            for row, (count, score) in enumerate(zip(self.seeds, self.scores.tolist(), strict=True))
        ]
        summary = {
            "score": Spread.of(self.scores)._asdict(),
            "team": self.team,
            "clauses": self.clauses,
            "agents": [Spread.of(values)._asdict() for values in self.probabilities.T],
        }
        return {"format": FORMAT, **vars(self), "seeds": seeds, "summary": summary}

    def write(self, path: Location) -> None:
        """Save to a file. Given a run's directory, save where `swarmsim compare` looks."""
        path = Path(path)
        if path.is_dir():
            path /= RANDOM_FILE if self.actions == "random" else REPORT_FILE
        write_atomically(path, json.dumps(self.to_json(), indent=2).encode() + b"\n")

    @classmethod
    def read(cls, path: Location) -> Self:
        path = Path(path)
        with _expecting_report(path):
            stored = json.loads(path.read_bytes())
            found = stored["format"]
        if found != 1:
            check_format(path, found, FORMAT)
        with _expecting_report(path):
            return cls._from_json(stored)

    @classmethod
    def _from_json(cls, stored: dict[str, Any]) -> Self:
        fields = {field.name: stored[field.name] for field in dataclasses.fields(cls)}
        seeds = (_read_count(row, stored["episodes"]) for row in stored["seeds"])
        fields.update(formulas=tuple(stored["formulas"]), seeds=tuple(seeds))
        return cls(**fields)


def _read_count(row: dict[str, Any], episodes: int) -> Count:
    trials = tuple(agent.get("episodes", episodes) for agent in row["agents"])
    return Count(
        row["seed"],
        row["trained_steps"],
        tuple(agent["successes"] for agent in row["agents"]),
        row.get("team_successes"),
        tuple(tuple(each[name] for name in CLAUSE) for each in row.get("clauses", ())),
        None if set(trials) == {episodes} else trials,
    )


class Spread(NamedTuple):
    """A mean over seeds, and their sample standard deviation; None for a single seed."""

    mean: float
    std: float | None

    @classmethod
    def of(cls, values: Any) -> Spread:
        std = float(np.std(values, ddof=1)) if len(values) > 1 else None
        return cls(float(np.mean(values)), std)

    def __format__(self, spec: str) -> str:
        return " ± ".join(format(value, spec) for value in self if value is not None)


@contextlib.contextmanager
def _expecting_report(path: Path) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{path} is damaged, or is no satisfaction report ({error}); "
            "move it, and run `swarmsim eval` again"
        ) from error


def check_levels(threshold: float, delta: float) -> None:
    checks.number("threshold", threshold, at_least=0, at_most=1)
    checks.number("delta", delta, above=0, at_most=1)


def saved_report(run: Run, random: bool = False) -> SatisfactionReport | None:
    """What `swarmsim eval` left in a run, unless that has been trained further since."""
    path = run.path / (RANDOM_FILE if random else REPORT_FILE)
    if not path.exists():
        return None
    report = SatisfactionReport.read(path)
    if random:
        return report
    own = run.plan().seed, run.checkpoint().steps
    return report if [count[:2] for count in report.seeds] == [own] else None
