"""Short-horizon actor-critic (Xu et al., ICLR 2022): the actor follows the simulator's gradient."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from phasegate_jax.agents import losses, soap
from phasegate_jax.agents.actor_critic import Params
from phasegate_jax.agents.agent import Agent, Learner, Rollout, Scalar, Worlds, scheduled
from phasegate_jax.agents.config import PpoConfig, ShacConfig
from phasegate_jax.envs.interface import Environment

Actions = Float[Array, "action worlds"]


@jax.custom_vjp
def _tamed(actions: Actions, quantile: float) -> Actions:
    """An impact can blow one world's gradient up. On the way back, this caps it at the others'."""
    return actions


def _capped(quantile: float, gradient: Actions) -> tuple[Actions, None]:
    sizes = jnp.linalg.norm(gradient, axis=0, keepdims=True)
    sound = jnp.isfinite(sizes)
    cap = jnp.quantile(jnp.where(sound, sizes, 0), quantile)
    return jnp.where(sound, gradient * jnp.where(sizes > cap, cap / sizes, 1), 0), None


_tamed.defvjp(lambda actions, quantile: (actions, quantile), _capped)


class Shac(Agent):
    """Maximises the λ-return of short rollouts, through physics, gates, reward, δ and critic."""

    def __init__(
        self, env: Environment, shared: PpoConfig, own: ShacConfig, axis_name: str | None = None
    ) -> None:
        super().__init__(env, own.over(shared), axis_name)
        self._own = own

    def _step(self, states: Any, actions: Actions) -> Worlds:
        actions = _tamed(actions, self._own.gradient_quantile)
        return jax.checkpoint(super()._step, prevent_cse=False)(states, actions)

    def _improve(
        self, learner: Learner, worlds: Worlds, progress: Scalar, *keys: PRNGKeyArray
    ) -> tuple[Learner, Rollout, Scalar, Scalar]:
        def loss(actor: Any) -> tuple[Scalar, Rollout]:
            trying = learner._replace(params=learner.params._replace(actor=actor))
            rollout = self._rollout(trying, worlds, progress, keys[0])
            first = rollout.outcome.first
            # Each stretch of an episode counts once, from its beginning.
            begins = jnp.concatenate([jnp.ones_like(first[:1]), first[:-1]]) & ~first
            returns = jnp.where(begins, rollout.acted.value + rollout.advantage, 0)
            weights = jnp.where(rollout.outcome.steady < 1, self._own.unsteady_weight, 1)
            return -jnp.mean(weights * returns), rollout

        gradient, rollout = jax.grad(loss, has_aux=True)(learner.params.actor)
        rate = scheduled(self._own.actor_rate, progress)
        moments = soap.observed(self._mean(gradient), learner.moments.actor)
        actor = soap.descended(learner.params.actor, moments, rate)
        critic, critic_moments, value_loss = self._fitted_critic(learner, rollout, progress)
        learner = learner._replace(
            params=Params(actor, critic), moments=Params(moments, critic_moments), actor_rate=rate
        )
        return learner, rollout, *self._mean((self._moved(learner, rollout), value_loss))

    def _fitted_critic(
        self, learner: Learner, rollout: Rollout, progress: Scalar
    ) -> tuple[Any, Any, Scalar]:
        inputs = jax.tree.map(lambda x: x.swapaxes(0, 1), rollout.acted.inputs)
        target, real = rollout.acted.value + rollout.advantage, ~rollout.outcome.first
        rate = scheduled(self.config.critic_rate, progress)

        def loss(critic: Any) -> Scalar:
            value = self._networks.value(Params(None, critic), learner.normalizer, inputs)
            return losses.value_loss(value, target, real)

        def descend(carry: tuple[Any, Any], _: None) -> tuple[tuple[Any, Any], Scalar]:
            error, gradient = jax.value_and_grad(loss)(carry[0])
            moments = soap.observed(self._mean(gradient), carry[1])
            return (soap.descended(carry[0], moments, rate), moments), error

        start = (learner.params.critic, learner.moments.critic)
        end, errors = jax.lax.scan(descend, start, length=self._own.critic_steps)
        return *end, errors.mean()

    def _moved(self, learner: Learner, rollout: Rollout) -> Scalar:
        last = jax.tree.map(lambda x: x[-1], rollout.acted)
        mean = self._networks.mean(learner.params, learner.normalizer, last.inputs)
        return losses.divergence(((mean - last.mean) / last.std)[:, None])
