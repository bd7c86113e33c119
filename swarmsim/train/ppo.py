"""One PPO update, from rollout to new weights, as a single compiled program.

Every random draw belongs to an environment, and every mean is over all devices, so the result
does not depend on how the environments are spread.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray, PyTree

from swarmsim.core.env import Env
from swarmsim.kernels.abilities import compiler_options
from swarmsim.kernels.batching import on_cpu
from swarmsim.train.design import Design
from swarmsim.train.devices import AXIS, SHARED, SPLIT, local_keys, sharded
from swarmsim.train.experience import Critic, Episode, Player, Sample, hints_for
from swarmsim.train.moments import Moments
from swarmsim.train.networks import Sizes
from swarmsim.train.policy import TrainedPolicy
from swarmsim.train.settings import Settings
from swarmsim.train.team import Team
from swarmsim.world.state import by_agent

OPTIMIZER = optax.flatten(optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99)))
MOMENTS_MEMORY = 50  # updates


class Learner(NamedTuple):
    """What all devices share."""

    policy: TrainedPolicy
    critic: Critic
    optimizer: PyTree
    updates: Int[Array, ""]


class Arena(NamedTuple):
    """What is kept for each environment."""

    episode: Episode
    outcome: dict[str, Float[Array, ""]]
    """Of its latest whole episode; NaN until there is one."""


class State(NamedTuple):
    learner: Learner
    arenas: Arena


LAYOUT = State(SHARED, SPLIT)  # type: ignore[arg-type]


@eqx.filter_jit
def initial_state(
    env: Env, settings: Settings, mesh: Mesh, seed: ArrayLike, design: Design
) -> State:
    def on_device() -> State:
        actor_key, critic_key, env_key = jax.random.split(_key(seed, 0), 3)
        policy = TrainedPolicy.untrained(design, actor_key)
        features = jnp.zeros((env.n_agents, design.n_features))
        hints = jax.eval_shape(lambda: hints_for(env, settings, env.reset(env_key)[1], features))
        sizes = Sizes(design.n_features + hints.shape[1], 1)
        team = Team.untrained(settings.critic, sizes, design.n_networks, critic_key)
        critic = Critic(team, Moments.standard(hints.shape[1]), Moments.standard())
        player = Player(env, settings, policy, critic)

        def arena(key: PRNGKeyArray) -> Arena:
            reset_key, length_key = jax.random.split(key)
            length = jax.random.randint(length_key, (), 1, settings.episode_steps + 1, "int32")
            episode = player.begin(reset_key)._replace(length=length)
            log = jax.eval_shape(lambda: player.play(episode, key))[2]
            return Arena(episode, {name: jnp.full((), jnp.nan, float) for name in log["outcome"]})

        learner = Learner(policy, critic, OPTIMIZER.init((policy.actor, team)), jnp.int32(0))
        return State(learner, jax.vmap(arena)(local_keys(env_key, settings.n_envs)))

    return sharded(on_device, mesh, (), LAYOUT)()


def _key(seed: ArrayLike, update: Any) -> PRNGKeyArray:
    return jax.random.fold_in(jax.random.key(seed), update)


def update(
    env: Env, settings: Settings, mesh: Mesh, seed: ArrayLike, state: State, progress: ArrayLike
) -> tuple[State, dict[str, Any]]:
    """The next state, and figures to log. `progress` runs from 0 to 1 over the training."""
    return _compiled_update()(env, settings, mesh, seed, state, progress)


@functools.cache  # asking for the options starts JAX's backend, which an import must not
def _compiled_update() -> Callable:
    return eqx.filter_jit(_update, compiler_options=compiler_options())  # type: ignore[call-overload]


def _update(
    env: Env, settings: Settings, mesh: Mesh, seed: ArrayLike, state: State, progress: ArrayLike
) -> tuple[State, dict[str, Any]]:
    def on_device(state: State) -> tuple[State, dict[str, Any]]:
        learner, arenas = state
        play_keys, shuffle_keys = (
            local_keys(key, settings.n_envs)
            for key in jax.random.split(_key(seed, learner.updates + 1))
        )
        player = Player(env, settings, learner.policy, learner.critic)
        episodes, samples, log = jax.vmap(player.play, out_axes=(0, 1, 0))(
            arenas.episode, play_keys
        )
        learner, figures = _learn(
            learner, settings, samples, shuffle_keys, jnp.subtract(1, progress)
        )
        outcome = jax.vmap(_latest)(arenas.outcome, log["outcome"], log["whole"])
        figures |= {name: _mean(value) for name, value in outcome.items()}
        figures["reward"] = jax.lax.pmean(log["reward"].mean(), AXIS)
        figures["overloaded"] = jax.lax.psum(log["overloaded"].sum(), AXIS)
        finite = {
            "observation": learner.policy.moments.variance,
            "reward": figures["reward"],
            "action": jax.lax.pmean(samples.log_prob.mean(), AXIS),
            "loss": ravel_pytree((learner.policy.actor, learner.critic, figures["value_loss"]))[0],
        }
        finite = {name: jnp.isfinite(values).all() for name, values in finite.items()}
        return State(learner, Arena(episodes, outcome)), figures | {"finite": finite}

    return sharded(on_device, mesh, (LAYOUT,), (LAYOUT, SHARED))(state)


def _latest(before: dict[str, Array], outcomes: dict[str, Array], whole: Array) -> dict[str, Array]:
    last = len(whole) - 1 - whole[::-1].argmax()
    return {name: jnp.where(whole.any(), outcomes[name][last], before[name]) for name in before}


def _mean(values: Float[Array, " E"]) -> Float[Array, ""]:
    """The mean over all devices of the entries that are not NaN; NaN if there are none."""
    total, count = jax.lax.psum((jnp.nansum(values), (~jnp.isnan(values)).sum()), AXIS)
    return total / count


def _moments(values: Float[Array, "T E N ..."], counted: Bool[Array, "T E N"]) -> Moments:
    """Over all devices, of the entries that are `counted`. With none, they are 0."""
    count = jax.lax.psum(counted.sum(), AXIS).clip(1)

    def mean_of(term: Callable[[Array], Array]) -> Array:
        def total(step: tuple[Array, Array]) -> Array:
            rows, chosen = (jax.lax.collapse(array, 0, 2) for array in step)
            return by_agent(chosen, term(rows), 0).sum(0)

        # A step at a time stays in cache, where the whole would be copied to fresh memory.
        totals = jax.lax.map(total, (values, counted), batch_size=None if on_cpu() else len(values))
        return jax.lax.psum(totals.sum(0), AXIS) / count

    mean = mean_of(lambda rows: rows)
    return Moments(mean, mean_of(lambda rows: (rows - mean) ** 2))


def _learn(
    learner: Learner, settings: Settings, samples: Sample, keys: PRNGKeyArray, remaining: Array
) -> tuple[Learner, dict[str, Array]]:
    """Gradient steps on `samples`, whose axes are (step, environment, agent), as they were made."""
    policy, critic, active = learner.policy, learner.critic, samples.active
    n_active = jax.lax.psum(active.sum(), AXIS)
    share = (n_active > 0) / jnp.minimum(learner.updates + 1, MOMENTS_MEMORY)
    target = samples.value + samples.advantage
    returns = critic.returns.blend(_moments(target, active), share)
    prepared = samples._replace(
        hints=critic.hints.as_input(samples.hints),
        value=returns.standardize(target),
        advantage=_moments(samples.advantage, active).standardize(samples.advantage),
    )
    sequences = _sequences(active.shape, settings)
    per_minibatch = n_active.clip(1) / settings.minibatches

    def descend(carry: tuple, rows: Int[Array, " sequences"]) -> tuple[tuple, dict[str, Array]]:
        teams, optimizer = carry
        places = jax.lax.collapse(sequences[:, rows], 1, 3)
        batch = jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 3)[places], prepared)
        sums = jax.grad(_loss, has_aux=True)(teams, batch, policy, settings, remaining)
        flat, unflatten = ravel_pytree(sums)  # so that the devices exchange one array
        gradient, figures = unflatten(jax.lax.psum(flat, AXIS) / per_minibatch)
        direction, optimizer = OPTIMIZER.update(gradient, optimizer)
        rate = settings.learning_rate * remaining
        teams = jax.tree.map(lambda weight, way: weight - rate * way, teams, direction)
        return (teams, optimizer), figures

    start = (policy.actor, critic.team), learner.optimizer
    order = _minibatches(keys, sequences.shape[1], settings)
    ((actor, team), optimizer), figures = jax.lax.scan(descend, start, order)
    moments = policy.moments.blend(_moments(samples.features, active), share)
    critic = Critic(team, critic.hints.blend(_moments(samples.hints, active), share), returns)
    learner = Learner(
        policy.replace(actor=actor, moments=moments), critic, optimizer, learner.updates + 1
    )
    return learner, jax.tree.map(jnp.mean, figures)


def _sequences(shape: tuple[int, ...], settings: Settings) -> Int[Array, "span sequences agents"]:
    """Where each sequence lies among samples of this shape, counted as if they were flat.

    A sequence follows one agent, or a whole team if its agents talk.
    """
    n_agents, span = shape[2], settings.span
    places = jnp.arange(math.prod(shape), dtype="int32").reshape(shape).swapaxes(0, 1)
    pieces = places.reshape(-1, span, n_agents).swapaxes(0, 1)
    return pieces.reshape(span, -1, n_agents if settings.talks else 1)


def _minibatches(keys: PRNGKeyArray, n_sequences: int, settings: Settings) -> Int[Array, "steps B"]:
    """The sequences for each gradient step: an equal share from every environment."""
    each = n_sequences // len(keys)

    def deal(key: PRNGKeyArray, first: Array) -> Array:
        rows = jnp.tile(first + jnp.arange(each), (settings.epochs, 1))
        shuffled = jax.random.permutation(key, rows, axis=1, independent=True)
        return shuffled.reshape(settings.epochs * settings.minibatches, -1)

    dealt = jax.vmap(deal, out_axes=1)(keys, each * jnp.arange(len(keys)))
    return dealt.reshape(len(dealt), -1)


def _replay(think: Callable, memory: Array, first: Array, inputs: Array, *more: Any) -> Array:
    """The outputs of `think(inputs, memory, *more)` along each sequence, from its first memory."""

    def step(memory: Array, row: tuple) -> tuple[Array, Array]:
        first, inputs, *more = row
        return think(inputs, jnp.where(first[:, None], 0, memory), *more)[::-1]

    return jax.lax.scan(step, memory[0], (first, inputs, *more))[1]


def _loss(
    teams: tuple[Team, Team],
    batch: Sample,
    policy: TrainedPolicy,
    settings: Settings,
    remaining: Array,
) -> tuple[Float[Array, ""], dict[str, Array]]:
    """The clipped objective and its parts, summed over the batch. `batch.value` is the target."""
    mask: Any = batch.mask
    think, actions = policy.replace(actor=teams[0]).think, policy.design.actions
    first, features, group = batch.first, batch.features, batch.group
    outputs = _replay(think, batch.actor_memory, first, features, group, batch.senders)
    seen = jnp.concatenate([policy.standardize(features), batch.hints], -1)
    value = _replay(teams[1], batch.critic_memory, first, seen, group)[..., 0]
    log_ratio = actions.log_prob(outputs, mask, batch.action) - batch.log_prob
    log_ratio = jnp.where(batch.active, log_ratio, 0)  # an overflow there would spoil the gradient
    ratio = jnp.exp(log_ratio)
    clipped = ratio.clip(1 - settings.clip, 1 + settings.clip)
    parts = {
        "policy_loss": -jnp.minimum(ratio * batch.advantage, clipped * batch.advantage),
        "value_loss": (value - batch.value) ** 2 / 2,
        "entropy": actions.entropy(outputs, mask),
        "kl": ratio - 1 - log_ratio,
    }
    sums = {name: jnp.where(batch.active, part, 0).sum() for name, part in parts.items()}
    bonus = settings.entropy_bonus * remaining * sums["entropy"]
    return sums["policy_loss"] + sums["value_loss"] - bonus, sums
