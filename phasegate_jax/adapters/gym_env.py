"""The capture task as Gymnasium environments, single and vector."""

from typing import Any, ClassVar

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from jaxtyping import Array

from phasegate_jax.adapters.common import Adapted
from phasegate_jax.errors import InputError
from phasegate_jax.runtime import fast_jit

Info = dict[str, Any]
_LARGEST = float(np.finfo(np.float32).max)


class GymVectorEnv(VectorEnv):
    """All worlds step in one compiled call. Other arguments are those of `Adapted`."""

    metadata: ClassVar = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}  # type: ignore[misc]

    def __init__(self, num_envs: int = 1, render_mode: None = None, **options: Any) -> None:
        if render_mode is not None:
            raise InputError("the environment does not draw; python -m phasegate_jax.play does")
        self._env, self.num_envs = Adapted(**options), num_envs
        self.constraints = self._env.constraints
        sizes = self._env.observation_size, self._env.task.action_size
        self.single_observation_space = gymnasium.spaces.Box(-_LARGEST, _LARGEST, sizes[:1])
        self.single_action_space = gymnasium.spaces.Box(-1, 1, sizes[1:])
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        blank = jax.eval_shape(self._env.reset, jax.random.PRNGKey(0))
        self._state = jax.tree.map(lambda x: np.zeros((num_envs, *x.shape), x.dtype), blank)
        self._age, self._over = np.zeros(num_envs, int), np.ones(num_envs, bool)
        self._advance = fast_jit(jax.vmap(self._advanced), donate_argnums=0)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        self._over[:] = True
        observation, *_, info = self.step(np.zeros((self.num_envs, self._env.task.action_size)))
        return observation, info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        actions = np.asarray(actions, np.float32)
        if actions.shape != self.action_space.shape:
            raise InputError(f"actions must have shape {self.action_space.shape}: {actions.shape}")
        keys = self.np_random.integers(2**32, size=(self.num_envs, 2), dtype=np.uint32)
        self._state, packed = self._advance(self._state, actions, self._over, keys)
        outcome, excess, shown = np.split(np.array(packed), [3, 3 + len(self.constraints)], axis=1)
        reward, success, failed = outcome.T
        self._age = np.where(self._over, 0, self._age + 1)
        terminated, truncated = failed > 0, self._age >= self._env.task.horizon
        self._over = terminated | truncated
        info = {"is_success": success > 0, "excess": excess}
        info |= {f"_{name}": np.ones(self.num_envs, bool) for name in info}
        return shown, reward.astype(float), terminated, truncated, info

    def _advanced(self, *args: Any) -> tuple[Any, Array]:
        """One array comes back, as each costs a transfer."""
        state, score = self._env.advance(*args)
        outcome = jnp.stack([score.reward, score.success, score.failed])
        return state, jnp.nan_to_num(jnp.hstack([outcome, score.excess, self._env.shown(state)]))


class GymEnv(gymnasium.Env):
    """One world. It takes the arguments of `Adapted`."""

    def __init__(self, **options: Any) -> None:
        self._worlds = GymVectorEnv(1, **options)
        self.constraints = self._worlds.constraints
        self.observation_space = self._worlds.single_observation_space
        self.action_space = self._worlds.single_action_space

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        self._worlds.np_random = self.np_random
        observation, info = self._worlds.reset()
        return observation[0], _single(info)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self._worlds.step([action])
        return observation[0], reward.item(), terminated.item(), truncated.item(), _single(info)


def _single(info: Info) -> Info:
    return {"is_success": info["is_success"].item(), "excess": info["excess"][0]}
