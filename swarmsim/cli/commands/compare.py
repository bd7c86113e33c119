"""`swarmsim compare`: learning curves and a table, over seeds, from saved runs."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.table import Table

from swarmsim.cli.output import console

FORMATS = {"coverage": ".1%", "return": ".3g"}


def compare(
    directories: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="From `swarmsim train`.")
    ],
    out: Annotated[Path, typer.Option(help="The picture to write.")] = Path("comparison.png"),
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Compare runs. Those that differ only in their seed are averaged."""
    from swarmsim.train import experiments
    from swarmsim.train.plots import plot_curves
    from swarmsim.viz.style import is_signed

    if out.suffix.lower() != ".png":
        raise ValueError(f"--out names the picture, so it must end in .png; got {out}")
    if out.exists() and not is_signed(out):
        raise ValueError(f"{out} exists and swarmsim did not draw it; move it, or change --out")
    rows: list[dict[str, Any]] = [
        {
            "experiment": experiment.label,
            "seeds": len(experiment.runs),
            "steps": min(run.metrics()[-1]["steps"] for run in experiment.runs),
            **{f"train_{name}": experiment.trained(name) for name in FORMATS},
            **{f"eval_{name}": experiment.evaluated(name) for name in FORMATS},
        }
        for experiment in experiments(directories)
    ]
    plot_curves(directories, out)
    if as_json:
        plain = [{name: _as_json(value) for name, value in row.items()} for row in rows]
        console.print(json.dumps(plain, indent=2))
        return
    table = Table(*(name.replace("_", "\n") for name in rows[0]), box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*(_as_text(name, value) for name, value in row.items()))
    console.print(table, soft_wrap=False)
    console.print(
        f"Means over seeds, with 95% intervals; `swarmsim eval` fills in eval. Wrote {out}"
    )


def _as_json(value: Any) -> Any:
    return value._asdict() if isinstance(value, tuple) else value


def _as_text(name: str, value: Any) -> str:
    spec = "," if isinstance(value, int) else FORMATS.get(name.partition("_")[2], "")
    return "-" if value is None else format(value, spec)
