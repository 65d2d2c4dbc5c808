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

STEP = 1e-6
STEPS_PER_ROLLOUT = 5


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


def errors(run: Callable, grad: Callable, jvp: Callable, inputs: Any, state: Any) -> list[tuple]:
    """Along a random direction of each input, relative to the central difference."""
    random, gradient, rows = np.random.default_rng(0), grad(inputs, state), []
    for name in inputs:
        direction = jax.tree.map(jnp.zeros_like, inputs)
        direction[name] = jax.tree.map(
            lambda x: random.normal(size=x.shape) * (np.abs(x) + 0.01), inputs[name]
        )
        up, down = (
            run(jax.tree.map(lambda x, d, s=s: x + s * d, inputs, direction), state)[0]
            for s in (STEP, -STEP)
        )
        slope = (up - down) / (2 * STEP)
        reverse = sum(jax.tree.leaves(jax.tree.map(jnp.vdot, gradient, direction)))
        misses = (
            abs(x - slope) / max(abs(slope), 1e-4) for x in (jvp(inputs, direction, state), reverse)
        )
        rows.append((name, f"{slope:.3g}", *(f"{miss:.0e}" for miss in misses)))
    return rows


def against_differences(engine: Any) -> None:
    policy = load_policy()
    env = ScoredEnv(policy.environment(engine=engine))
    run = functools.partial(flown, env, STEPS_PER_ROLLOUT)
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


def finiteness(engine: Any, rollouts: int) -> None:
    """From rest behind a closed gate, through first touch. Every fourth target is at rest too."""
    policy = load_policy()
    env = ScoredEnv(policy.environment(engine=engine))
    still = np.full(env.task.start_draws, np.nan)
    still[3:11] = 0.5

    def check(trial: jax.Array) -> tuple[jax.Array, jax.Array]:
        pins = jnp.where(trial % 4 == 0, still, np.nan)
        state = env.task.observed(*env.task.unobserved(trial_key(0, trial), pins))
        gradient, end = jax.grad(functools.partial(flown, env, 70), has_aux=True)(
            inputs_of(policy, state), state
        )
        finite = jnp.stack([jnp.isfinite(x).all() for x in jax.tree.leaves(gradient)]).all()
        return finite, end.trial.verdict.touching > 0

    finite, touching = runtime.fast_jit(jax.vmap(check))(np.arange(rollouts))
    print(f"{finite.sum()} of {rollouts} gradients are finite; {touching.sum()} end in contact")


def main(
    check: Literal["differences", "finiteness"],
    engine: Literal["freeflyer", "mjx"] = "freeflyer",
    rollouts: int = 1000,
) -> None:
    """`differences` runs in float64, and `finiteness` in float32."""
    runtime.configure()
    if check == "finiteness":
        finiteness(engine, rollouts)
        return
    with jax.enable_x64():
        against_differences(engine)


if __name__ == "__main__":
    run_command(main)
