"""The small networks that actors and critics are made of. All take a batch of agents."""

from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

MAX_DEVIATIONS = 5.0


class Moments(eqx.Module):
    """A running mean and variance."""

    mean: Float[Array, "..."]
    variance: Float[Array, "..."]

    @classmethod
    def standard(cls, *shape: int) -> Self:
        return cls(jnp.zeros(shape), jnp.ones(shape))

    def blend(self, other: Self, share: Float[Array, ""]) -> Self:
        """The moments of a mixture that is `share` of `other`."""
        gap = other.mean - self.mean
        within = (1 - share) * self.variance + share * other.variance
        return type(self)(self.mean + share * gap, within + share * (1 - share) * gap**2)

    @property
    def scale(self) -> Float[Array, "..."]:
        return jnp.sqrt(self.variance + 1e-12)

    def standardize(self, values: Array) -> Array:
        return (values - self.mean) / self.scale

    def as_input(self, values: Array) -> Array:
        """Standardised, but without blowing up a feature that is nearly constant."""
        scaled = (values - self.mean) * jax.lax.rsqrt(self.variance + 0.1)
        return scaled.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)


class Dense(eqx.Module):
    weight: Float[Array, "inputs outputs"]
    bias: Float[Array, " outputs"]

    def __init__(self, inputs: int, outputs: int, gain: float, key: PRNGKeyArray):
        self.weight = jax.random.normal(key, (inputs, outputs)) * gain / inputs**0.5
        self.bias = jnp.zeros(outputs)

    def __call__(self, inputs: Float[Array, "N inputs"]) -> Float[Array, "N outputs"]:
        return inputs @ self.weight + self.bias


class Network(eqx.Module):
    """Two hidden layers. If recurrent, a GRU's state is added to the second."""

    first: Dense
    second: Dense
    cell: eqx.nn.GRUCell | None
    last: Dense

    def __init__(self, inputs: int, hidden: int, outputs: int, recurrent: bool, key: PRNGKeyArray):
        keys = jax.random.split(key, 4)
        self.first = Dense(inputs, hidden, 1.4, keys[0])
        self.second = Dense(hidden, hidden, 1.4, keys[1])
        self.cell = eqx.nn.GRUCell(hidden, hidden, key=keys[2]) if recurrent else None
        self.last = Dense(hidden, outputs, 0.01, keys[3])

    def __call__(self, inputs: Array, memory: Array) -> tuple[Array, Array]:
        hidden = jax.nn.relu(self.second(jax.nn.relu(self.first(inputs))))
        if self.cell is not None:
            memory = jax.vmap(self.cell)(hidden, memory)
            hidden += memory
        return self.last(hidden), memory


class Team(eqx.Module):
    """One network for each group, or a single one that all agents share."""

    networks: tuple[Network, ...]

    def blank_memory(self, n_agents: int) -> Float[Array, "N memory"]:
        cell = self.networks[0].cell
        return jnp.zeros((n_agents, 0 if cell is None else cell.hidden_size))

    def __call__(
        self, inputs: Float[Array, "N inputs"], memory: Array, group: Int[Array, " N"]
    ) -> tuple[Float[Array, "N outputs"], Float[Array, "N memory"]]:
        results = [network(inputs, memory) for network in self.networks]
        which = group.clip(0, len(results) - 1)[:, None]
        return jax.tree.map(
            lambda *each: jax.lax.select_n(jnp.broadcast_to(which, each[0].shape), *each), *results
        )
