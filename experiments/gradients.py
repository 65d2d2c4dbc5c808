"""Checks the gradients of whole rollouts: against central differences, and for finiteness."""

import functools
from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np

from phasegate_jax import ScoredEnv, load_policy, runtime, trial_key
from phasegate_jax.agents.layers import forward
from phasegate_jax.analysis.tables import aligned
from phasegate_jax.cli import run_command
from phasegate_jax.envs.starts import draw_layout
from phasegate_jax.envs.truth import CONTACT_THRESHOLD

STEPS = 10.0 ** -np.arange(3, 9.5, 0.5)
ROLLOUT = 5  # control steps


def inputs_of(policy: Any, state: Any) -> dict[str, Any]:
    physics, target, *_ = state.trial.world
    named = {name: getattr(target, name) for name in ("mass", "inertia", "com", "friction")}
    return named | {
        "start": (physics.qpos, physics.qvel),
        "weights": jax.tree.map(lambda x: jnp.asarray(x, float), policy.layers),
        "actions": jnp.zeros_like(state.trial.action),  # added to the policy's
    }


def flown(env: ScoredEnv, steps: int, inputs: dict[str, Any], state: Any) -> tuple[Any, Any]:
    """The summed reward, and the last state."""
    world, (qpos, qvel) = state.trial.world, inputs["start"]
    world = world._replace(
        physics=world.physics._replace(qpos=qpos, qvel=qvel),
        target=world.target._replace(**{k: inputs[k] for k in world.target._fields if k in inputs}),
    )
    state = state._replace(trial=state.trial._replace(world=world))
    end, scores = env.rollout(
        state, lambda s: forward(inputs["weights"], s.features) + inputs["actions"], steps
    )
    return scores.reward.sum(), end


def central_difference(run: Callable, inputs: Any, direction: Any, state: Any) -> float:
    """Long steps cross a kink of the contact, and short ones drown in rounding. This takes the
    step that agrees best with the next shorter one."""

    def moved(step: float) -> float:
        return run(jax.tree.map(lambda x, d: x + step * d, inputs, direction), state)[0]

    slopes = np.array([(moved(step) - moved(-step)) / (2 * step) for step in STEPS])
    return slopes[np.argmin(abs(np.diff(slopes)))]


def errors(run: Callable, grad: Callable, jvp: Callable, inputs: Any, state: Any) -> list[tuple]:
    """Along a random direction of each input, relative to the central difference."""
    random, gradient, rows = np.random.default_rng(0), grad(inputs, state), []
    for name in inputs:
        direction = jax.tree.map(jnp.zeros_like, inputs)
        direction[name] = jax.tree.map(
            lambda x: random.normal(size=x.shape) * (np.abs(x) + 0.01), inputs[name]
        )
        slope = central_difference(run, inputs, direction, state)
        reverse = sum(jax.tree.leaves(jax.tree.map(jnp.vdot, gradient, direction)))
        misses = (
            abs(x - slope) / max(abs(slope), 1e-4) for x in (jvp(inputs, direction, state), reverse)
        )
        rows.append((name, f"{slope:.3g}", *(f"{miss:.0e}" for miss in misses)))
    return rows


def against_differences(engine: Any) -> None:
    policy = load_policy()
    env = ScoredEnv(policy.environment(engine=engine))
    run = functools.partial(flown, env, ROLLOUT)
    programs = (
        run,
        jax.grad(lambda *args: run(*args)[0]),
        lambda inputs, direction, state: jax.jvp(
            lambda x: run(x, state)[0], (inputs,), (direction,)
        )[1],
    )
    programs, state = tuple(map(jax.jit, programs)), env.reset(trial_key(0, 0))
    rows = [("Phase", "Input", "Slope", "Forward error", "Reverse error")]
    for phase, rollouts in (("free flight", 5), ("grasp", 25)):
        for _ in range(rollouts):
            state = programs[0](inputs_of(policy, state), state)[1]
        assert (state.trial.verdict.touching > 10) == (phase == "grasp")
        rows += [(phase, *row) for row in errors(*programs, inputs_of(policy, state), state)]
    print(aligned(rows))


def finiteness(engine: Any, rollouts: int, steps: int) -> None:
    """Half start at rest behind the closed gate, and half just before the first touch."""
    policy = load_policy()
    lead, env = policy.environment(), ScoredEnv(policy.environment(engine=engine))
    layout, still = draw_layout(lead.scenario), np.full(lead.start_draws, np.nan)
    still[[*layout["spin"], *layout["drift"]]] = 0.5

    def start_of(trial: jax.Array) -> Any:
        def step(carry: Any, _: None) -> tuple[Any, Any]:
            state = lead.observed(*carry)
            return (lead.advance(state.trial, policy(state.features)), state.key), state

        pins = jnp.where(trial % 4 < 2, still, np.nan)  # a target at rest
        states = jax.lax.scan(step, lead.unobserved(trial_key(0, trial), pins), length=100)[1]
        touch = jnp.argmax(states.trial.world.contacts.peak.max(axis=1) > CONTACT_THRESHOLD)
        return jax.tree.map(lambda x: x[jnp.where(trial % 2, touch - 1, 0)], states)

    def check(state: Any) -> tuple[jax.Array, jax.Array]:
        world = state.trial.world
        physics = world.physics._replace(memory=jnp.zeros(env.task.engine.memory_size))
        state = state._replace(trial=state.trial._replace(world=world._replace(physics=physics)))
        gradient, end = jax.grad(functools.partial(flown, env, steps), has_aux=True)(
            inputs_of(policy, state), state
        )
        finite = jnp.stack([jnp.isfinite(x).all() for x in jax.tree.leaves(gradient)]).all()
        return finite, end.trial.world.contacts.peak.max() > CONTACT_THRESHOLD

    starts = jax.jit(jax.vmap(start_of))(np.arange(rollouts))
    finite, touching = jax.jit(lambda x: jax.lax.map(check, x, batch_size=50))(starts)
    print(f"{finite.sum()} of {rollouts} gradients are finite; {touching.sum()} end in contact")


def main(
    check: Literal["differences", "finiteness"],
    engine: Literal["freeflyer", "mjx"] = "freeflyer",
    rollouts: int = 1000,
    steps: int = 70,
) -> None:
    """`differences` runs in float64. `finiteness` runs `rollouts` of `steps` in float32."""
    runtime.configure()
    if check == "finiteness":
        finiteness(engine, rollouts, steps)
        return
    with jax.enable_x64():
        against_differences(engine)


if __name__ == "__main__":
    run_command(main)
