"""`swarmsim train`: PPO, into a run directory."""

import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import jax
import typer

from swarmsim.base import checks
from swarmsim.cli import options
from swarmsim.cli.output import console, errors, progress_bar
from swarmsim.core.env import Env
from swarmsim.run.parallel import cores

if TYPE_CHECKING:
    from swarmsim.train import Run

CLUSTER = "Cluster"
INTERRUPTED = 130


def train(
    out: Annotated[Path, typer.Option(help="The run's directory.", show_default=False)],
    name: options.EnvName = None,
    seed: Annotated[int | None, typer.Option(help="Seeds every draw.", show_default="0")] = None,
    seeds: Annotated[
        str | None, typer.Option(metavar="0,1,2", help="One run for each, in OUT/seed-N.")
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option(help="Actions, summed over environments.", show_default="1-2 minutes' worth"),
    ] = None,
    minutes: Annotated[float | None, typer.Option(help="Train for this long instead.")] = None,
    sets: options.Sets = None,
    ppo: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Change a PPO setting, as in recurrent=true."),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in --out.")] = False,
    start_from: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Begin with this run's weights.")
    ] = None,
    tensorboard: Annotated[bool, typer.Option("--tensorboard", help="Log there too.")] = False,
    coordinator: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Process 0.", rich_help_panel=CLUSTER)
    ] = None,
    processes: Annotated[
        int | None, typer.Option(help="How many take part.", rich_help_panel=CLUSTER)
    ] = None,
    process_id: Annotated[
        int | None, typer.Option(help="Which this is, from 0.", rich_help_panel=CLUSTER)
    ] = None,
) -> None:
    """Train a policy by PPO."""
    from swarmsim.train import Run, Settings, load_env
    from swarmsim.train.planning import previous_plan

    settings = options.settings_from(ppo)
    Settings.check_names(settings)
    runs = _runs(out, seed, seeds, resume)
    begun = [run for run in runs.values() if previous_plan(run, resume)]
    if resume and name is None:
        first = begun[0] if begun else Run(out)
        env = load_env(first.path, **options.settings_from(sets))
        plan = first.plan()  # for the seeds that have not begun
        if len(begun) < len(runs):
            usual = Settings.for_env(env).to_json()
            settings = {k: v for k, v in plan.settings.items() if v != usual[k]} | settings
        if len(begun) < len(runs) and steps is None and minutes is None:
            steps, minutes = plan.steps, plan.minutes
        start_from = start_from or (None if plan.start_from is None else Path(plan.start_from))
    else:
        env = options.environment_from(name, sets)
    settings |= {"steps": steps, "minutes": minutes, "start_from": start_from}
    for number, run in runs.items():
        _train(env, run, seed=number, resume=resume, tensorboard=tensorboard, **settings)


def prepare(
    coordinator: str | None, processes: int | None, process_id: int | None, **_: Any
) -> None:
    """What must be done before JAX starts."""
    from swarmsim.train import join_cluster

    _use_every_core()
    if (coordinator, processes, process_id) != (None, None, None):
        join_cluster(coordinator, processes, process_id)


def _runs(out: Path, seed: int | None, seeds: str | None, resume: bool) -> dict[Any, Run]:
    """The run for each seed. To resume with no seed named is to resume all that `out` holds."""
    from swarmsim.train import Run
    from swarmsim.train.plans import MAX_SEED
    from swarmsim.train.runs import runs_in, seed_directory

    if seeds is None:
        found = runs_in([out])
        if found == [Run(out)]:
            return {seed: Run(out)}
        if resume and seed is None:
            return {run.plan().seed: run for run in found}
        raise ValueError(f"{out} holds runs by seed; add --seeds, or choose another --out")
    if seed is not None:
        raise ValueError("--seed and --seeds exclude each other; choose one")
    numbers = [
        checks.count("a seed", each, at_most=MAX_SEED) for each in options.values_from(seeds)
    ]
    if not numbers or len(set(numbers)) < len(numbers):
        raise ValueError(f"--seeds takes different whole numbers, as in 0,1,2; got {seeds!r}")
    if Run(out).exists():
        raise ValueError(f"{out} already holds a single run; choose another --out for --seeds")
    return {number: Run(seed_directory(out, number)) for number in numbers}


def _train(env: Env, run: Run, **arguments: Any) -> None:
    from swarmsim import train as training
    from swarmsim.train.plots import plot_curves
    from swarmsim.train.task import headline

    leads, tenths, goal = jax.process_index() == 0, 0, headline(env)
    with progress_bar() as bar:
        task = bar.add_task("compiling", total=100, visible=leads)

        def show(row: dict[str, Any]) -> None:
            nonlocal tenths
            bar.update(task, description=_describe(row, goal), completed=100 * row["progress"])
            if leads and bar.disable and int(10 * row["progress"]) > tenths:
                errors.print(f"{row['progress']:4.0%}  {_describe(row, goal)}")
                tenths = int(10 * row["progress"])

        try:
            training.train(env, run.path, on_update=show, **arguments)
        except KeyboardInterrupt:
            if run.checkpoint_file.exists():
                errors.print(
                    f"stopped, with a checkpoint at {run.checkpoint().steps:,} steps; "
                    "add --resume to go on"
                )
            raise typer.Exit(INTERRUPTED) from None
    if leads:
        checkpoint = run.checkpoint()
        console.print(f"trained   {checkpoint.steps:,} steps in {checkpoint.seconds:.0f} s")
        plot_curves([run.path], run.curve_file)
        console.print(f"wrote     {run.path}, with the learning curve in {run.curve_file.name}")


def _use_every_core() -> None:
    """One CPU device for each core, unless the user has chosen a number."""
    chosen = jax.config.values["jax_num_cpu_devices"] >= 0
    if not chosen and "device_count" not in os.getenv("XLA_FLAGS", ""):
        with contextlib.suppress(RuntimeError):  # called from a program that has started JAX
            jax.config.update("jax_num_cpu_devices", cores())


def _describe(row: dict[str, Any], goal: str | None) -> str:
    from swarmsim.train.measures import as_text, short_name

    speed = f"{row['speed']:,} steps/s"
    if row["return"] is None:
        return f"no episode has ended yet  {speed}"
    names = filter(None, (goal, "return"))
    return "  ".join([*(f"{short_name(name)} {as_text(name, row[name])}" for name in names), speed])
