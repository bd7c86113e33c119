"""`swarmsim eval`: a trained policy on fresh layouts."""

import json
from pathlib import Path
from typing import Annotated

import typer

from swarmsim.cli import options
from swarmsim.cli.output import console, errors, progress_bar
from swarmsim.policies import random_policy


def eval(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="From `swarmsim train`.")],
    episodes: Annotated[int, typer.Option(help="How many, each on a fresh layout.")] = 64,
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
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Measure a trained policy: means over fresh layouts, with 95% intervals."""
    from swarmsim.train import Run, evaluate, load_env, load_policy

    if greedy and random:
        raise ValueError("--greedy and --random exclude each other; choose one")
    run = Run(directory)
    policy, trained_steps = load_policy(directory, greedy=greedy), run.checkpoint().steps
    if name is None:
        env = load_env(directory, **options.settings_from(sets))
    else:
        env = options.environment_from(name, sets)
    with progress_bar() as bar:
        bar.add_task("evaluating", total=None)
        result = evaluate(
            env, random_policy if random else policy, episodes=episodes, steps=steps, seed=seed
        )

    acting = "random" if random else "greedy" if greedy else "sampled"
    report = {"trained_steps": trained_steps, "actions": acting, "seed": seed, **result.to_json()}
    if as_json:
        console.print(json.dumps(report, indent=2))
    else:
        console.print(
            f"{episodes:,} episodes of up to {result.steps:,} {acting} actions; "
            "means with 95% intervals\n"
            f"coverage  {result.estimate('coverage'):.1%} over the last 10% of an episode, "
            f"{result.estimate('final_coverage'):.1%} at its end\n"
            f"return    {result.estimate('return'):.4g} per agent\n"
            f"length    {result.estimate('length'):.1f} actions"
        )
    if not (name or sets or steps or greedy or random):
        try:
            run.save_evaluation(report)
        except OSError as error:
            errors.print(f"not saved for `swarmsim compare`: {error}")
