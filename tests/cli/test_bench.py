import json

import jax
import pytest
from typer.testing import CliRunner

from swarmsim.cli import app
from swarmsim.cli.bench import INTERFACES, SCENARIOS, Cell, cells, measure
from swarmsim.cli.bench.scenarios import FEATURES, TASKS


def bench(*args):
    return CliRunner().invoke(app, ["bench", *map(str, args)])


@pytest.mark.slow
def test_bench_writes_a_table_and_json_and_keeps_an_old_file(tmp_path):
    path = tmp_path / "rates.json"
    small = "--scenario", "grid", "--agents", 4, "--envs", 2, "--seconds", 0, "--json", path
    result = bench(*small)
    (row,) = json.loads(path.read_text())["rows"]
    assert (row["scenario"], row["agents"], row["envs"]) == ("grid", 4, 2)
    assert min(row["rate"], row["compile_seconds"], row["peak_bytes"]) > 0
    assert f"{row['peak_bytes'] / 1e6:,.0f}" in result.output
    assert "exists" in bench(*small).output


def test_unknown_names_are_refused_before_any_timing():
    assert "Did you mean 'batched'" in bench("--through", "batch").output


@pytest.mark.slow
@pytest.mark.parametrize(
    "cell",
    cells(["grid"], sorted(INTERFACES.keys() - {"train"}), [4], [2])
    + cells(sorted(SCENARIOS.keys() - {*FEATURES, *TASKS}), agents=[4], envs=[1])
    + [Cell("navigator", "train", 4, 2), Cell("roller", "advance_action", 4, 2, crowded=True)],
    ids=lambda cell: f"{cell.scenario}-{cell.through}",
)
def test_every_scenario_and_interface_runs(cell):
    assert measure(cell, seconds=0).rate > 0


@pytest.mark.slow
@pytest.mark.parametrize("name", [*FEATURES, *TASKS])
def test_every_feature_and_task_has_a_scenario_of_the_size_asked_for(name):
    env = SCENARIOS[name](9, 7)
    assert env.horizon == 7
    assert len(jax.eval_shape(env.reset, jax.random.key(0))[0]) == 9
