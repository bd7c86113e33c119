"""Whole episodes on fresh layouts, and their means with intervals."""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree
from scipy import special

from swarmsim.base import checks
from swarmsim.base.memory import check_fits, size_of
from swarmsim.base.parts import Held
from swarmsim.core.env import OVERLOADED, Env
from swarmsim.kernels.batching import batch_any, on_cpu
from swarmsim.policies import Policy, as_policy
from swarmsim.run.parallel import batched, cores
from swarmsim.run.rollout import Cursor, start, unroll
from swarmsim.train import task
from swarmsim.train.clauses import watching_clauses
from swarmsim.world.state import by_agent

EVALUATION_TAG = 0xFFFFE7A1  # no update of a training run has this number
HOLDING_STEPS = 2000
AGENTS_AT_ONCE, BYTES_AT_ONCE = 4096, 2**27
WORKING_COPIES = 6  # of an observation and world, in a step
MAX_NUMBERS = 2e11  # observed in one evaluation on a CPU: an hour or more of work
EPISODES, MONITORED_EPISODES, MAX_EPISODES = 64, 1000, 1_000_000
VERDICT = ("cum_reward", "terminated", "truncated", "present")


class Estimate(NamedTuple):
    """A mean, and the half-width of its 95% Student interval; None for a single value."""

    mean: float
    margin: float | None

    @classmethod
    def of(cls, values: Any) -> Estimate:
        values = np.asarray(values, float)
        n = len(values)
        if n == 1:
            return cls(float(values[0]), None)
        margin = special.stdtrit(n - 1, 0.975) * values.std(ddof=1) / n**0.5
        return cls(float(values.mean()), float(margin))

    def __format__(self, spec: str) -> str:
        return " ± ".join(format(value, spec) for value in self if value is not None)


class Evaluation(NamedTuple):
    """What `evaluate` measured in each episode."""

    steps: int
    """The most that an episode could last."""
    measures: dict[str, Float[np.ndarray, " episodes"]]
    """"coverage" is the mean over an episode's last 10%; the others are taken at its end."""
    info: dict[str, Float[np.ndarray, "episodes N"]]
    """The collected entries of `info`, from each agent's last step."""
    limit: int | None = None
    """The time limit, if the episodes went on past it. "limit_coverage" is taken there."""

    def estimate(self, name: str = "coverage") -> Estimate:
        """One measure, over the episodes."""
        return Estimate.of(self.measures[checks.choice("measure", name, self.measures)])

    def to_json(self) -> dict[str, Any]:
        """Every measure's estimate."""
        estimates = {name: self.estimate(name)._asdict() for name in self.measures}
        return {"episodes": len(self.measures["return"]), "steps": self.steps, **estimates}


def evaluate(
    env: Env,
    policy: Policy | Callable[[Array, PRNGKeyArray], Any],
    *,
    episodes: int | None = None,
    steps: int | None = None,
    seed: int = 0,
    collect: str | Iterable[str] = (),
) -> Evaluation:
    """Play `episodes` to their ends, or for `steps` actions. Rewards are the environment's own.

    A swarm that is only to hold objectives plays on past its time limit, for 2,000 actions by
    default. `collect` names per-agent entries of `info` to keep. There are 64 episodes by default,
    or 1,000 if a formula judges them; its verdicts are then kept as `info["cum_reward"]`.
    """
    env = env.unwrapped
    is_monitored = bool(env.mission.judges)
    if episodes is None:
        episodes = MONITORED_EPISODES if is_monitored else EPISODES
    episodes = checks.count("episodes", episodes, at_least=1, at_most=MAX_EPISODES)
    if steps is None:
        steps = max(task.natural_length(env), HOLDING_STEPS * env.mission.holds)
    steps = checks.count("steps", steps, at_least=1, at_most=task.MAX_EPISODE)
    limit = env.horizon if env.horizon and env.horizon < steps else None
    env, clauses = watching_clauses(task.lasting(env, steps))
    names = (*checks.names(collect), *(VERDICT if is_monitored else ()), *clauses)
    key = jax.random.key(np.uint32(checks.count("seed", seed, at_most=2**32 - 1)))
    key = jax.random.fold_in(key, np.uint32(EVALUATION_TAG))

    size = _batch_size(env, episodes, steps)
    arrays, rest = eqx.partition((env, as_policy(policy), key), eqx.is_array)
    play, batches = _player(Held(rest), steps, limit, names), []
    for first in range(0, episodes, size):
        measures, info = play(first + np.arange(size), arrays=arrays)
        if np.any(measures.pop("overloaded")):
            raise ValueError(OVERLOADED)
        batches.append((measures, info))
    measures, info = jax.tree.map(lambda *parts: np.concatenate(parts)[:episodes], *batches)
    if is_monitored:
        if not (info["terminated"] | info["truncated"]).all():
            raise ValueError(
                f"a formula is judged when its episode ends, and some had not after {steps:,} "
                "steps; for shorter episodes, set the environment's max_steps"
            )
        measures["team_satisfaction"] = info["cum_reward"].all(1, where=info["present"]) * 1.0
    return Evaluation(steps, measures, info, limit)


def _batch_size(env: Env, episodes: int, steps: int) -> int:
    """How many episodes to play at once. What could never finish is refused."""
    obs, world = eqx.filter_eval_shape(Env.reset, env, jax.random.key(0))
    sizes = {"observations": size_of(obs), "worlds": size_of(world)}
    most = min(AGENTS_AT_ONCE // env.n_agents, BYTES_AT_ONCE // sum(sizes.values()))
    size = min(episodes, max(most, jax.device_count(), cores()))
    if on_cpu():
        needed = {name: WORKING_COPIES * size * each for name, each in sizes.items()}
        check_fits("this evaluation", needed, "use fewer agents, or a smaller map")
        if (numbers := episodes * steps * math.prod(obs.shape)) > MAX_NUMBERS:
            raise ValueError(
                f"this evaluation would observe {numbers:.1e} numbers, and on a CPU the limit is "
                f"{MAX_NUMBERS:.0e}; ask for fewer episodes or steps, or a smaller environment"
            )
    return size


@functools.lru_cache(maxsize=8)
def _player(rest: Held, n_steps: int, limit: int | None, collect: tuple[str, ...]) -> Callable:
    """Compiled once for all environments, policies and seeds that differ only in their arrays."""

    def play(number: Array, *, arrays: PyTree) -> tuple[dict[str, Array], dict[str, Array]]:
        env, policy, key = eqx.combine(arrays, rest.__wrapped__)
        return _play(env, policy, n_steps, limit, collect, jax.random.fold_in(key, number))

    return batched(play)


class _Tally(NamedTuple):
    cursor: Cursor
    coverage: Float[Array, " steps"]
    returns: dict[str, Array]
    measures: dict[str, Array]
    info: dict[str, Array]


def _play(
    env: Env,
    policy: Policy,
    n_steps: int,
    limit: int | None,
    collect: tuple[str, ...],
    key: PRNGKeyArray,
) -> tuple[dict[str, Array], dict[str, Array]]:
    def advance(before: Cursor) -> tuple[Cursor, Any, dict[str, Array], dict[str, Array]]:
        cursor, steps = unroll(env, policy, before, 1, lambda _, step: step)
        step = jax.tree.map(lambda leaf: leaf[0], steps)
        known = step.info | {"present": step.world.present}
        info = {name: known[checks.choice("info key", name, known)] for name in collect}
        measures = task.outcome(env, step) | {"overloaded": task.is_overloaded(step)}
        return cursor, task.pay(env, before.world, step.reward), measures, info

    def take_step(tally: _Tally) -> _Tally:
        cursor, paid, measures, info = advance(tally.cursor)
        active = ~tally.cursor.world.done

        def latest(going: Array, new: dict[str, Array], old: dict[str, Array]) -> dict[str, Array]:
            return jax.tree.map(functools.partial(by_agent, going), new, old)

        return _Tally(
            cursor,
            tally.coverage.at[cursor.world.step_count - 1].set(measures["coverage"]),
            jax.tree.map(lambda total, more: total + active.any() * more, tally.returns, paid),
            latest(active.any(), measures, tally.measures),
            latest(active | (tally.cursor.world.step_count == 0), info, tally.info),
        )

    def going(tally: _Tally) -> Array:
        return batch_any(~tally.cursor.world.done & (tally.cursor.world.step_count < n_steps))

    cursor = start(env, policy, key)
    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(advance, cursor)[1:])
    tally = jax.lax.while_loop(going, take_step, _Tally(cursor, jnp.zeros(n_steps), *blank))
    coverage, length, step = tally.coverage, tally.measures["length"], jnp.arange(n_steps)
    coverages = {
        "coverage": coverage.mean(where=(step >= length * 9 // 10) & (step < length)),
        "final_coverage": tally.measures["coverage"],
    }
    if limit is not None:
        coverages["limit_coverage"] = coverage[length.clip(1, limit) - 1]
    return tally.measures | tally.returns | coverages, tally.info
