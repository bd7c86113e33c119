"""`swarmsim compare`: learning curves and a table, over seeds, from saved runs."""

import io
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.table import Table

from swarmsim.cli.output import console

if TYPE_CHECKING:
    from swarmsim.train.comparison import Contest, Experiment

Row = dict[str, Any]
MEASURES = ("coverage", "return")
FORMATS = {"coverage": ".1%", "return": ".3g", "satisfaction": ".1%", "play": ".1%"}
CURVES_NOTE = "Means over seeds, with 95% intervals; `swarmsim eval` fills in eval."
SUITE_NOTE = (
    "Satisfaction is the mean over agents, ± its standard deviation over seeds. `swarmsim eval` "
    "fills it in, and `swarmsim eval --random` random play."
)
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
    from swarmsim.viz.style import is_signed

    if out.suffix.lower() != ".png":
        raise ValueError(f"--out names the picture, so it must end in .png; got {out}")
    suite = contests(directories)
    variant, text = out.with_stem(f"{out.stem}_no_hc"), out.with_suffix(".txt")
    pictures = [out, variant] if suite else [out]
    for picture in pictures:
        if picture.exists() and not is_signed(picture):
            raise ValueError(
                f"{picture} exists and swarmsim did not draw it; move it, or change --out"
            )
    if text.exists() and not text.read_bytes().rstrip().endswith(TABLE_SIGNATURE.encode()):
        raise ValueError(f"{text} exists and swarmsim did not write it; move it, or change --out")

    if suite:
        rows = [_suite_row(contest, each) for contest in suite for each in contest.experiments]
        plot_suite(directories, out)
        plot_suite(directories, variant, handcrafted=False)
    else:
        rows = _curve_rows(experiments(directories))
        plot_curves(directories, out)
    table, note = _table(rows), SUITE_NOTE if suite else CURVES_NOTE
    page = io.StringIO()
    Console(file=page, width=200, markup=False, emoji=False, color_system=None).print(table)
    text.write_text(f"{page.getvalue()}\n{note}\n{TABLE_SIGNATURE}\n", "utf-8")

    if as_json:
        plain = [{name: _as_json(value) for name, value in row.items()} for row in rows]
        console.print(json.dumps(plain, indent=2))
    else:
        console.print(page.getvalue(), end="")
        console.print(f"{note} Wrote {', '.join(map(str, pictures))} and {text}")


def _curve_rows(found: list["Experiment"]) -> list[Row]:
    names = MEASURES if any(experiment.has_coverage for experiment in found) else ("return",)
    return [
        {
            "experiment": experiment.label,
            "seeds": len(experiment.runs),
            "steps": experiment.steps,
            **{f"train_{name}": experiment.trained(name) for name in names},
            **{f"eval_{name}": experiment.evaluated(name) for name in names},
        }
        for experiment in found
    ]


def _suite_row(contest: "Contest", experiment: "Experiment") -> Row:
    clears = [bool(one) for report in experiment.reports() for one in report.clears().flat]
    return {
        "task": contest.title,
        "reward": f"{experiment.reward_mode} {experiment.variant}".strip(),
        "seeds": len(experiment.runs),
        "steps": experiment.steps,
        "satisfaction": experiment.satisfaction(),
        "random_play": contest.random_play(),
        "above_threshold": f"{sum(clears)} of {len(clears)}" if clears else None,
    }


def _table(rows: list[Row]) -> Table:
    table = Table(*(name.replace("_", "\n") for name in rows[0]), box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*(_as_text(name, value) for name, value in row.items()))
    return table


def _as_json(value: Any) -> Any:
    return value._asdict() if hasattr(value, "_asdict") else value


def _as_text(name: str, value: Any) -> str:
    spec = "," if isinstance(value, int) else FORMATS.get(name.rpartition("_")[2], "")
    return "-" if value is None else format(value, spec)
