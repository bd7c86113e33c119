import equinox as eqx
import pytest

from swarmsim import (
    list_envs,
    make,
)
from swarmsim.train import Run, load_env, load_policy, train


@pytest.mark.slow
@pytest.mark.parametrize("name", list_envs())
def test_one_update_on_every_environment(name, tmp_path):
    policy = train(name, tmp_path, steps=1, n_envs=2, rollout_steps=4)
    (row,) = Run(tmp_path).metrics()
    assert row["kl"] >= 0 and row["value_loss"] > 0
    assert eqx.tree_equal(policy, load_policy(tmp_path))
    assert load_env(tmp_path).spec() == make(name).spec()
