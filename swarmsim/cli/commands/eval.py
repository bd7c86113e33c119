"""`swarmsim eval`: trained policies and baselines on fresh layouts."""

import functools
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from swarmsim.cli import options
from swarmsim.cli.output import console, errors, progress_bar
from swarmsim.core.env import Env
from swarmsim.policies import random_policy

if TYPE_CHECKING:
    from swarmsim.cli.subjects import Subject
    from swarmsim.train import Evaluation
    from swarmsim.train.satisfaction import SatisfactionReport

FORMULAS, SWEEPS = "Runs with a formula", "Sweeps"
AGENTS_LISTED = 8
COVERAGES = ("coverage", "coverage_free", "objective_coverage")  # every mission has these


def eval(
    policies: Annotated[
        list[str],
        typer.Argument(
            metavar="POLICY...",
            help="A directory from `swarmsim train`, scripted, random, or an imported Policy.",
        ),
    ],
    episodes: Annotated[
        int | None,
        typer.Option(
            help="How many, each on a fresh layout.", show_default="64; 1,000 with a formula"
        ),
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option(help="Actions in each.", show_default="a whole episode; 2,000 for a swarm"),
    ] = None,
    seed: options.Seed = 0,
    name: Annotated[
        str | None, typer.Option("--env", help="Another environment, or a scenario file.")
    ] = None,
    sets: options.Sets = None,
    greedy: Annotated[bool, typer.Option("--greedy", help="Take the likeliest actions.")] = False,
    random: Annotated[bool, typer.Option("--random", help="Act at random, to compare.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, a line a run.")] = False,
    sweeps: Annotated[
        list[str] | None,
        typer.Option(
            "--sweep",
            metavar="NAME=V1,V2,...",
            help="Try each value. Repeated, the settings vary together.",
            rich_help_panel=SWEEPS,
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            help="The picture to write. The figures go beside it, as .csv.",
            show_default="sweep.png",
            rich_help_panel=SWEEPS,
        ),
    ] = None,
    threshold: Annotated[
        float, typer.Option(help="The probability to exceed.", rich_help_panel=FORMULAS)
    ] = 0.5,
    delta: Annotated[
        float, typer.Option(help="The chance that an interval errs.", rich_help_panel=FORMULAS)
    ] = 0.05,
    gathered: Annotated[
        Path | None,
        typer.Option(
            "--report", help="Also write all seeds to one file.", rich_help_panel=FORMULAS
        ),
    ] = None,
) -> None:
    """Measure policies on fresh layouts, and how often any formula holds."""
    from swarmsim.cli.subjects import subjects_named
    from swarmsim.train import evaluate
    from swarmsim.train.satisfaction import SatisfactionReport, Spread, check_levels

    if greedy and random:
        raise ValueError("--greedy and --random exclude each other; choose one")
    if sweeps and (gathered or random):
        raise ValueError("--sweep takes neither --report nor --random; name random as a POLICY")
    if out and not sweeps:
        raise ValueError("--out is for --sweep; use --json to keep other results")
    check_levels(threshold, delta)
    subjects, settings = subjects_named(policies, greedy), options.settings_from(sets)
    measure = functools.partial(evaluate, episodes=episodes, steps=steps, seed=seed)
    if sweeps:
        from swarmsim.cli.sweeps import run_sweep

        points = options.points_from(sweeps)
        run_sweep(subjects, name, settings, points, measure, out or Path("sweep.png"), as_json)
        return
    envs = [subject.env(name, settings) for subject in subjects]
    if gathered is not None:
        _check_gathering(gathered, subjects, envs)

    reports = []
    for subject, env in zip(subjects, envs, strict=True):
        run = subject.run
        home, trained = (run.path, run.checkpoint().steps) if run else (None, None)
        acting = "random" if random else "greedy" if greedy else "sampled"
        acting = acting if run else subject.name
        with progress_bar() as bar:
            bar.add_task(f"evaluating {subject.name}", total=None)
            result = measure(env, random_policy if random and run else subject.policy)
        summary = {"trained_steps": trained, "actions": acting, "seed": seed, **result.to_json()}
        printed, lines, report = {"run": subject.name, **summary}, _describe(env, result), None
        if env.mission.judges:
            report = SatisfactionReport.of(
                env, result, home, threshold=threshold, delta=delta, actions=acting
            )
            reports.append(report)
            printed["satisfaction_report"] = report.to_json()
            lines += _describe_satisfaction(report)
        heading = (
            f"{subject.name}: {summary['episodes']:,} episodes of up to {result.steps:,} {acting} "
            "actions; means with 95% intervals"
        )
        console.print(json.dumps(printed) if as_json else "\n".join([heading, *lines]))

        if not run or name or sets or steps or greedy:  # not the task or policy that was trained
            continue
        try:
            if not random:
                run.save_evaluation(summary)
            if report:
                report.write(run.path)
        except OSError as error:
            errors.print(f"not saved for `swarmsim compare`: {error}")

    if gathered is not None:
        whole = SatisfactionReport.gather(reports)
        whole.write(gathered)
        if not as_json:
            console.print(
                f"satisfied {Spread.of(whole.scores):.1%}, the mean and standard deviation over "
                f"seeds. Wrote {gathered}"
            )


def _check_gathering(path: Path, subjects: list[Subject], envs: list[Env]) -> None:
    from swarmsim.train import experiments
    from swarmsim.train.satisfaction import SatisfactionReport

    directories = [subject.run.path for subject in subjects if subject.run]
    if len(directories) < len(subjects) or not all(env.mission.judges for env in envs):
        raise ValueError("--report needs runs with a formula or a constraint, and no baseline")
    found = experiments(directories)
    if len(found) > 1 or found[0].repeats:
        labels = [each.label for each in found] + [f"{r.path} again" for r in found[0].repeats]
        raise ValueError(
            f"--report gathers runs that differ only in their seed; got {' and '.join(labels)}"
        )
    if path.is_dir():
        raise ValueError(f"--report names a file, and {path} is a directory")
    if path.exists():
        SatisfactionReport.read(path)  # nothing but an earlier report is replaced


def _describe(env: Env, result: Evaluation) -> list[str]:
    """The headline first, then the mission's other metrics, then the returns."""
    from swarmsim.train.measures import as_text, short_name
    from swarmsim.train.task import headline

    def shown(name: str) -> str:
        return as_text(name, result.estimate(name))

    goal, lines = headline(env), {}
    if goal == "coverage" or (goal == "satisfaction" and env.headline and not env.mission.headline):
        lines["coverage"] = (
            f"{shown('coverage')} over the last 10% of an episode, "
            f"{shown('final_coverage')} at its end"
        )
        if result.limit:
            lines[""] = (
                f"{shown('limit_coverage')} at the time limit, after {result.limit:,} actions"
            )
    for name in sorted(result.measures, key=lambda name: name != goal):
        if name.startswith("metrics/") and (name == goal or short_name(name) not in COVERAGES):
            lines[short_name(name)] = shown(name)
    if "holding_share" in result.measures:
        lines["holding"] = f"{shown('holding_share')} of the live agents end on an objective"
    for name in result.measures:
        if name.startswith("return"):
            lines[name.removeprefix("return/")] = f"{shown(name)} per agent"
    lines["length"] = f"{result.estimate('length'):.1f} actions"
    return [f"{name:<9} {text}" for name, text in lines.items()]


def _describe_satisfaction(report: SatisfactionReport) -> list[str]:
    (shares,), (clears,) = report.probabilities, report.clears()
    by_agent = ", ".join(f"{share:.1%}" for share in shares)
    if len(shares) > AGENTS_LISTED:
        by_agent = f"from {shares.min():.1%} to {shares.max():.1%}"
    return [
        *(f"formula   {formula}" for formula in report.formulas),
        f"satisfied {shares.mean():.1%}; by agent {by_agent}, each ± {report.margin():.1%} "
        f"at delta = {report.delta:g}",
        f"          {clears.sum()} of {len(clears)} intervals lie above {report.threshold:.1%}, "
        f"and {report.clears(joint=True).sum()} of the joint ones",
        f"team      {report.team:.1%} of episodes satisfy it for every agent",
        *(f"clause    {share:6.1%}  {clause}" for clause, share in report.clauses.items()),
    ]
