"""PPO for any environment, and the runs that it leaves. docs/training.md is the manual."""

from swarmsim.train.comparison import Experiment, experiments
from swarmsim.train.devices import join_cluster
from swarmsim.train.evaluation import Estimate, Evaluation, evaluate
from swarmsim.train.policy import TrainedPolicy
from swarmsim.train.runs import Run, load_env, load_policy
from swarmsim.train.settings import Settings
from swarmsim.train.training import train

__all__ = [
    "Estimate",
    "Evaluation",
    "Experiment",
    "Run",
    "Settings",
    "TrainedPolicy",
    "evaluate",
    "experiments",
    "join_cluster",
    "load_env",
    "load_policy",
    "train",
]
