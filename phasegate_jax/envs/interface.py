"""What a learner needs from an environment. Environments step one world; `vmap` makes the batch."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from phasegate_jax.constraints import Strengths


class TimeStep(NamedTuple):
    """A state as the learner sees it, with the outcome of the step that led there.

    An episode's last state is shown like any other, so that a time-out can bootstrap from it. The
    step after it ignores its action and returns the `first` state of a new episode.
    """

    features: Float[Array, " features"]  # for the actor and the critic
    privileged: Float[Array, " privileged"]  # for the critic alone
    reward: Float[Array, ""]  # never negative
    steady: Float[Array, ""]  # 1 where the task is to hold still: less noise, smoother actions
    excess: Float[Array, " constraints"]  # value - limit
    first: Bool[Array, ""]
    last: Bool[Array, ""]
    terminal: Bool[Array, ""]  # last, with nothing to come; a time-out is last but not terminal
    success: Bool[Array, ""]  # read where `last`
    diverged: Bool[Array, ""]  # first, because the previous world stopped being finite


class Symmetry(NamedTuple):
    """Mirror symmetries of a task, as signed permutation matrices.

    Element 0 is the identity, and elements i and j compose to element i XOR j.
    """

    features: Float[np.ndarray, "group features features"]
    privileged: Float[np.ndarray, "group privileged privileged"]
    action: Float[np.ndarray, "group action action"]

    @staticmethod
    def none(features: int, privileged: int, action: int) -> "Symmetry":
        return Symmetry(np.eye(features)[None], np.eye(privileged)[None], np.eye(action)[None])


class Environment(Protocol):
    """A constrained task that starts its own episodes."""

    @property
    def symmetry(self) -> Symmetry: ...

    @property
    def strengths(self) -> Strengths: ...

    @property
    def least_noise(self) -> Float[np.ndarray, " action"]:
        """The standard deviation below which each action's exploration noise does not fall."""
        ...

    # Optional: hint(features) -> action. It is added to the actions, and fades early in training.

    def reset(self, key: PRNGKeyArray) -> tuple[Any, TimeStep]: ...

    def step(self, state: Any, action: Float[Array, " action"]) -> tuple[Any, TimeStep]: ...
