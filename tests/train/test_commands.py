import json

import pytest
from typer.testing import CliRunner

from swarmsim.cli import app
from swarmsim.train import Run, experiments
from swarmsim.train.plots import plot_curves


def swarmsim(*arguments, status=0):
    result = CliRunner().invoke(app, [str(argument) for argument in arguments])
    assert result.exit_code == status, result.output
    return result


@pytest.mark.slow
def test_train_then_eval_then_compare(tiny, run, tmp_path):
    other, picture = tmp_path / "[other]", tmp_path / "curves.png"
    swarmsim("train", *tiny.flags(), "--out", other, "--seed", 1, "--steps", 6 * tiny.update)
    assert Run(other).curve_file.stat().st_size
    reports = [json.loads(swarmsim("eval", out, "--json").stdout) for out in (run, other)]
    assert (reports[0]["episodes"], reports[0]["steps"]) == (64, 12)
    assert 0 < reports[0]["coverage"]["margin"] < reports[0]["coverage"]["mean"] < 1

    (row,) = json.loads(swarmsim("compare", run, other, run, "--out", picture, "--json").stdout)
    assert (row["experiment"], row["seeds"]) == ("comm-coverage", 2)
    means = [report["coverage"]["mean"] for report in reports]
    assert row["eval_coverage"]["mean"] == pytest.approx(sum(means) / 2)

    swarmsim("train", "--out", other, "--resume", "--steps", 7 * tiny.update)
    assert Run(other).evaluation() is None  # it was of an earlier policy
    assert "comm-coverage steps=896" in swarmsim("compare", run, other, "--out", picture).stdout


def test_curves_are_the_mean_of_the_logged_metrics(tiny, finished, tmp_path):
    tiny.train(tmp_path, seed=1)
    line = plot_curves([finished, tmp_path]).axes[1].lines[0]
    last = [Run(out).metrics()[-1]["return"] for out in (finished, tmp_path)]
    assert line.get_xydata()[-1] == pytest.approx([6 * tiny.update, sum(last) / 2])


def test_experiments_are_labelled_with_what_differs(tiny, finished, tmp_path):
    tiny.train(tmp_path, clip=0.1)
    labels = [experiment.label for experiment in experiments([finished, tmp_path])]
    assert labels == ["comm-coverage clip=0.2", "comm-coverage clip=0.1"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train empty --out run", "already holds a run"),
        ("train --out run --resume --set comm_r=2", "the run has comm_r=5, not 2"),
        ("train empty --out new --ppo seed=1", "unknown PPO setting 'seed'"),
        ("train empty --out new --minutes 0", "minutes must be above 0"),
        ("train empty --out new --processes 2", "a cluster needs all of"),
        ("train --out new --resume", "holds no run"),
        ("eval new", "holds no run"),
        ("eval run --episodes 0", "episodes must be at least 1"),
        ("eval run --steps 13", "end after 12 steps"),
        ("compare run --out mine.png", "swarmsim did not draw it"),
    ],
)
def test_bad_input_gets_a_message(run, monkeypatch, arguments, message):
    monkeypatch.chdir(run.parent)
    (run.parent / "mine.png").write_text("precious")
    assert message in swarmsim(*arguments.split(), status=1).stderr
    assert not (run.parent / "new").exists()
