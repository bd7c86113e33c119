"""`swarmsim compare`: learning curves and a table, over seeds, from saved runs."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from swarmsim.base.files import write_atomically
from swarmsim.cli.output import check_drawable, console, errors, table_of

if TYPE_CHECKING:
    from swarmsim.train.comparison import Contest, Experiment

Row = dict[str, Any]
CURVES_NOTE = "Means over seeds, with 95% intervals; `swarmsim eval` fills in eval."
SUITE_NOTE = (
    "Satisfaction is the mean over agents, ± its standard deviation over seeds. The team's needs "
    "every agent. `swarmsim eval` fills them in, and `swarmsim eval --random` random play."
)
SHOWN_AS = {"random_play": "satisfaction"}
TABLE_SIGNATURE = "Written by `swarmsim compare`."


def compare(
    directories: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="From `swarmsim train`.")
    ],
    out: Annotated[
        Path, typer.Option(help="The picture to write. The table goes beside it, as .txt.")
    ] = Path("comparison.png"),
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Compare runs. Those that differ only in their seed are averaged."""
    from swarmsim.train.comparison import contests, experiments
    from swarmsim.train.plots import plot_curves, plot_suite

    check_drawable(out)
    found, suite = experiments(directories), contests(directories)
    variant, text = out.with_stem(f"{out.stem}_no_hc"), out.with_suffix(".txt")
    pictures = [out, variant] if suite else [out]
    for picture in pictures:
        check_drawable(picture)
    if text.exists() and not text.read_bytes().rstrip().endswith(TABLE_SIGNATURE.encode()):
        raise ValueError(f"{text} exists and swarmsim did not write it; move it, or change --out")

    if suite:
        rows = [_suite_row(contest, each) for contest in suite for each in contest.experiments]
        plot_suite(directories, out)
        plot_suite(directories, variant, handcrafted=False)
    else:
        rows = _curve_rows(found)
        plot_curves(directories, out)
    table = table_of(map(_cells, rows))
    note = SUITE_NOTE if suite else CURVES_NOTE
    write_atomically(text, f"{table}\n\n{note}\n{TABLE_SIGNATURE}\n".encode())
    for run in (run for experiment in found for run in experiment.repeats):
        errors.print(f"left out {run.path}: another run has the same settings and seed")

    if as_json:
        plain = [{name: _as_json(value) for name, value in row.items()} for row in rows]
        console.print(json.dumps(plain, indent=2))
    else:
        console.print(table)
        console.print(f"{note} Wrote {', '.join(map(str, pictures))} and {text}")


def _curve_rows(found: list[Experiment]) -> list[Row]:
    from swarmsim.train.comparison import headlines
    from swarmsim.train.measures import short_name

    names = [*headlines(found), "return"]
    return [
        {
            "experiment": experiment.label,
            "seeds": len(experiment.runs),
            "steps": experiment.steps,
            **{f"train_{short_name(name)}": experiment.trained(name) for name in names},
            **{f"eval_{short_name(name)}": experiment.evaluated(name) for name in names},
        }
        for experiment in found
    ]


def _suite_row(contest: Contest, experiment: Experiment) -> Row:
    clears = [bool(one) for report in experiment.reports() for one in report.clears().flat]
    return {
        "task": contest.title,
        "reward": f"{experiment.reward_mode} {experiment.variant}".strip(),
        "seeds": len(experiment.runs),
        "steps": experiment.steps,
        "satisfaction": experiment.satisfaction(),
        "team_satisfaction": experiment.team_satisfaction(),
        "random_play": contest.random_play(),
        "above_threshold": f"{sum(clears)} of {len(clears)}" if clears else None,
    }


def _cells(row: Row) -> dict[str, str]:
    from swarmsim.train.measures import as_text

    return {
        name.replace("_", "\n", 1): as_text(SHOWN_AS.get(name, name), value)
        for name, value in row.items()
    }


def _as_json(value: Any) -> Any:
    return value._asdict() if hasattr(value, "_asdict") else value
