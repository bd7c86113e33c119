import re

import jax
import numpy as np
import PIL.Image
import pytest
from typer.testing import CliRunner

from swarmsim import GridEnv, Mission, RewardTerm, list_envs, random_policy, rollout
from swarmsim.cli import app, episodes


@pytest.fixture
def swarmsim(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, line, catch_exceptions=False)


def coverage_in(result):
    assert result.exit_code == 0, result.output
    return float(re.search(r"coverage +([\d.]+)%", result.stdout)[1])


def test_list_names_environments_and_settings(swarmsim):
    assert set(list_envs()) <= set(swarmsim("list").stdout.split())
    assert re.search(r"^box_size +20.0", swarmsim("list swarmRoller").stdout, re.MULTILINE)
    assert "formula" in swarmsim("list swarmRoller").stdout


def test_run_covers_and_draws_even_past_the_default_frame_limit(swarmsim, tmp_path, monkeypatch):
    monkeypatch.setattr(episodes, "MAX_FRAMES", 4)
    result = swarmsim("run --envs 1 --actions 210 --set N=3 --set num_objectives=3")
    assert coverage_in(result) == 100
    assert "after 210 actions" in result.stdout
    with PIL.Image.open(tmp_path / "swarmsim-out/animation.gif") as gif:
        assert gif.n_frames == 5
    assert (tmp_path / "swarmsim-out/coverage.png").exists()


@pytest.mark.slow
def test_default_run(swarmsim, tmp_path):
    assert coverage_in(swarmsim("run")) >= 98
    assert (tmp_path / "swarmsim-out/animation.gif").stat().st_size < 1.5e6


@pytest.mark.slow
def test_run_stops_when_episodes_end_and_replaces_its_own_pictures(swarmsim):
    line = "run empty --envs 3 --policy random --set max_steps=5 --seed 4"
    first, second = swarmsim(line), swarmsim(line)
    assert "ended by action 5" in first.stdout
    assert coverage_in(first) == coverage_in(second)


@pytest.mark.slow
def test_run_gives_a_verdict_on_a_formula_once_episodes_have_ended(swarmsim):
    line = "run empty --envs 2 --set max_steps=4 --set 'formula=G !collided'"
    assert "satisfied 100.0% of agents" in swarmsim(line).stdout
    assert "satisfied not known yet" in swarmsim(f"{line} --actions 3").stdout


@pytest.mark.parametrize("name", ["animation.gif", "coverage.png"])
def test_run_leaves_other_pictures_alone(swarmsim, tmp_path, name):
    PIL.Image.new("RGB", (2, 2)).save(tmp_path / name)
    before = (tmp_path / name).read_bytes()
    assert "did not draw it" in swarmsim("run --out .").stderr
    assert (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run swarmroller", "Did you mean 'swarmRoller'"),
        ("run gone.toml", "no scenario file gone.toml"),
        ("run --set formla=true", "Did you mean 'formula'"),
        ("run --set N", "name=value"),
        ("run --set friction=NaN", "friction must be finite"),
        ("run --policy randon", "Did you mean 'random'"),
        ("run empty --envs 2000000000", "lower --envs"),
        ("list [/bold]:smile:", "'[/bold]:smile:'"),
    ],
)
def test_errors_are_messages(swarmsim, line, message):
    result = swarmsim(line)
    assert result.exit_code == 1
    assert message in result.stderr


def test_chunks_add_up_to_a_rollout_cut_at_each_end(monkeypatch):
    class UntilTop(Mission):
        def terminated(self, world, ctx, mstate):
            return world.body.position[:, 0] == 0

    monkeypatch.setattr(episodes, "MAX_CHUNK", 4)
    step = RewardTerm("step", 1, lambda prev, world, action, ctx: np.ones(1))
    env = GridEnv(grid_h=4, mission=UntilTop(step))
    played = episodes.play(env, random_policy, 6, 11, 0, lambda taken: None)
    assert len(set(played.returns)) > 2
    for i, key in enumerate(jax.random.split(jax.random.key(0), 6)):
        run = jax.device_get(rollout(env, random_policy, 11, key, record=("world", "done")))
        length = np.append(run["done"][:-1, 0], True).argmax() + 1
        expected = run["world"].covered.mean((1, 2))[np.minimum(np.arange(12), length)]
        np.testing.assert_allclose(played.coverage[i], expected[: played.n_actions + 1])
        assert played.returns[i] == length
    assert [world.step_count for world in played.worlds] == list(range(int(played.returns[0]) + 1))
