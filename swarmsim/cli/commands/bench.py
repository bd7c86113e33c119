"""`swarmsim bench`: rate, compile time and peak memory on this machine."""

import json
import platform
from pathlib import Path
from typing import Annotated, Any

import jax
import typer

from swarmsim.cli.output import console
from swarmsim.kernels.abilities import shortcomings
from swarmsim.kernels.batching import on_cpu
from swarmsim.run.parallel import cores

FORMAT_VERSION = 1
ROW = "{:<19}{:<17}{:>8}{:>6}  {:<8}{:>11}{:>10}{:>10}{:>8}"


def bench(
    scenario: Annotated[list[str] | None, typer.Option(help="roller, navigator, grid, ...")] = None,
    through: Annotated[list[str] | None, typer.Option(help="step, batched, train, ...")] = None,
    agents: Annotated[list[int] | None, typer.Option(help="Agents in each environment.")] = None,
    envs: Annotated[list[int] | None, typer.Option(help="Environments in the batch.")] = None,
    crowded: Annotated[bool, typer.Option(help="Also time a crowd pressed into a corner.")] = False,
    full: Annotated[bool, typer.Option(help="Time the whole matrix, in about 20 minutes.")] = False,
    seconds: Annotated[float, typer.Option(min=0, max=3600, help="Time spent on each row.")] = 2.0,
    json_file: Annotated[
        Path | None, typer.Option("--json", help="Also write the rows here.")
    ] = None,
) -> None:
    """Time the simulator. Options may be repeated, and every combination is timed."""
    from swarmsim.cli.bench import FULL, QUICK, cells, measure_apart

    axes: dict[str, Any] = {
        "scenarios": scenario,
        "through": through,
        "agents": agents,
        "envs": envs,
    }
    chosen = {name: values for name, values in axes.items() if values}
    if crowded:
        chosen["crowded"] = (False, True)
    if full and chosen:
        raise ValueError("--full chooses the rows itself; drop it, or the other choices")
    matrix = cells(**chosen) if chosen else FULL if full else QUICK
    if json_file is not None and json_file.exists():
        raise ValueError(f"{json_file} exists; move it, or choose another --json")

    rows: list[dict[str, Any]] = []
    machine = {"system": platform.platform(), "cores": cores(), "jax": jax.__version__}
    for lack in shortcomings() if on_cpu() else ():
        console.print(f"note: {lack}. Results are the same.")
    heading = "scenario", "through", "agents", "envs", "layout", "actions/s", "µs/agent"
    console.print(ROW.format(*heading, "compile s", "peak MB"))
    for cell in matrix:
        label = (
            *cell[:2],
            f"{cell.agents:,}",
            f"{cell.envs:,}",
            "crowded" if cell.crowded else "spread",
        )
        try:
            result = measure_apart(cell, seconds)
        except (ImportError, ValueError) as error:
            rows.append(cell._asdict() | {"not_timed": str(error)})
            console.print(ROW.format(*label, "", "", "", "").rstrip(), f" not timed: {error}")
        else:
            rows.append(cell._asdict() | result._asdict())
            rate, peak = result.rate, result.peak_bytes
            figures = f"{rate:,.{int(rate < 100)}f}", f"{1e6 / rate / cell.agents:.3f}"
            costs = f"{result.compile_seconds:.1f}", f"{peak / 1e6:,.0f}" if peak else "-"
            console.print(ROW.format(*label, *figures, *costs))
        if json_file is not None:  # after each row, so that an interrupted run loses none
            report = {"format": FORMAT_VERSION, "machine": machine, "rows": rows}
            json_file.write_text(json.dumps(report, indent=1) + "\n")
