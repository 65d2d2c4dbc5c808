"""Any multi-phase task, declared as functions and tables, in the form that our learners train."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from phasegate_jax.constraints import Constraint, Strengths, excesses
from phasegate_jax.envs.interface import Symmetry, TimeStep
from phasegate_jax.gates import RewardTerm, State, gated_action, gated_reward

Action = Float[Array, " action"]


class _Running(NamedTuple, Generic[State]):
    state: State
    steps_left: Int[Array, ""]
    over: Bool[Array, ""]
    key: PRNGKeyArray


def _never(_: object) -> Bool[Array, ""]:
    return jnp.zeros((), bool)


@dataclasses.dataclass(frozen=True, eq=False)
class GatedEnv(Generic[State]):
    """The functions are of one world, whose state is any pytree of arrays."""

    start: Callable[[PRNGKeyArray], State]
    move: Callable[[State, Action], State]
    observe: Callable[[State], Float[Array, " features"]]
    rewards: Sequence[RewardTerm[State]]
    constraints: Sequence[Constraint[State]]
    action_size: int
    dt: float
    horizon: int  # steps
    action_gate: Callable[[State], Action] | None = None  # scales each action, to exactly 0 if shut
    success: Callable[[State], Bool[Array, ""]] = _never  # read at the end of an episode
    terminal: Callable[[State], Bool[Array, ""]] = _never

    def act(self, state: State, action: Action) -> State:
        """`move`, behind the action gate."""
        if self.action_gate:
            action = gated_action(self.action_gate(state), jnp.zeros_like(action), action)
        return self.move(state, action)

    def fly(self, policy: Callable[[Array], Action], key: PRNGKeyArray) -> State:
        """The states after each step of one whole episode."""

        def step(state: State, _: None) -> tuple[State, State]:
            return (self.act(state, policy(self.observe(state))),) * 2

        return jax.lax.scan(step, self.start(key), length=self.horizon)[1]

    def reset(self, key: PRNGKeyArray) -> tuple[_Running[State], TimeStep]:
        """First episodes are of any length, which spreads a batch over the phases of the task."""
        key, start_key, length_key = jax.random.split(key, 3)
        length = jax.random.randint(length_key, (), 1, self.horizon + 1)
        yes = jnp.ones((), bool)
        return self._shown(self.start(start_key), length, key, first=yes, diverged=~yes)

    def step(self, running: _Running[State], action: Action) -> tuple[_Running[State], TimeStep]:
        key, start_key = jax.random.split(running.key)
        moved = self.act(running.state, action)
        sound = jnp.stack([jnp.isfinite(x).all() for x in jax.tree.leaves(moved)]).all()
        first = running.over | ~sound
        state = jax.tree.map(functools.partial(jnp.where, first), self.start(start_key), moved)
        steps_left = jnp.where(first, self.horizon, running.steps_left - 1)
        return self._shown(state, steps_left, key, first, diverged=first & ~running.over)

    @functools.cached_property
    def symmetry(self) -> Symmetry:
        return Symmetry.none(jax.eval_shape(self.observe, self._example).size, 1, self.action_size)

    @functools.cached_property
    def strengths(self) -> Strengths:
        return Strengths.of(self._limits, self._example)

    @property
    def least_noise(self) -> Float[np.ndarray, " action"]:
        return np.zeros(self.action_size)

    @property
    def _limits(self) -> Sequence[Constraint[State]]:
        return self.constraints or [Constraint("none", lambda _: jnp.zeros(()), 0.0, 0.0)]

    @property
    def _example(self) -> State:
        return jax.eval_shape(self.start, jax.random.PRNGKey(0))

    def _shown(
        self, state: State, steps_left: Array, key: PRNGKeyArray, first: Array, diverged: Array
    ) -> tuple[_Running[State], TimeStep]:
        terminal = self.terminal(state) & ~first
        last = terminal | (steps_left == 0)
        return _Running(state, steps_left, last, key), TimeStep(
            features=self.observe(state),
            privileged=jnp.zeros(1),
            reward=gated_reward(self.rewards, state, self.dt),
            steady=jnp.zeros(()),
            excess=excesses(self._limits, state),
            first=first,
            last=last,
            terminal=terminal,
            success=self.success(state),
            diverged=diverged,
        )
