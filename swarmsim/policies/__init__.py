"""Policies to start from."""

from swarmsim.policies.policy import Policy, as_policy, random_policy
from swarmsim.policies.scripted import scripted_policy

__all__ = ["Policy", "as_policy", "random_policy", "scripted_policy"]
