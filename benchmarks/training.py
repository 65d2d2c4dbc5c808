"""Control steps per second of the default recipe, its compile time, and the floor under it."""

import time
from typing import Any

import jax
import jax.numpy as jnp
from timing import median_rate

from phasegate_jax import Recipe, runtime
from phasegate_jax.runs.program import Program


def ours(engine: Any, repeats: int) -> dict[str, Any]:
    """Compile time runs from an imported library to a program that is ready to train."""
    start = time.perf_counter()
    program = Program(Recipe(engine=engine))
    state = jax.block_until_ready(program.initial())
    lowered = program.advance.lower(state)
    traced = time.perf_counter()
    advance = lowered.compile()
    figures = {
        "compile_s": round(time.perf_counter() - start, 1),
        "of_which_tracing_s": round(traced - start, 1),
    }

    def work() -> Any:
        nonlocal state
        state, metrics = advance(state)
        return metrics

    if repeats:
        jax.block_until_ready(work())
        steps = program.updates_per_call * program.recipe.learning.steps_per_update
        with runtime.single_blas_thread():
            figures["steps_per_s"] = median_rate(work, steps, repeats)
    return figures


def floor() -> dict[str, Any]:
    """The steps per second that training would reach if its arithmetic ran at the matmul rate."""
    size, devices = 1024, jax.local_devices()
    matrices = [jnp.ones((size, size), device=device) for device in devices]
    product = runtime.fast_jit(jnp.matmul)
    jax.block_until_ready([product(x, x) for x in matrices])
    rate = median_rate(lambda: [product(x, x) for x in matrices], 2 * size**3 * len(devices), 5)

    recipe = Recipe(engine="freeflyer")
    program = Program(recipe)
    learner = jax.eval_shape(program.agent.init, jax.random.PRNGKey(0), 1).learner
    weights = [
        [x.weight.size for x in jax.eval_shape(net, learner)]
        for net in (program.agent.actor, program.agent.critic)
    ]
    # Once forward to act or value; each epoch forward, and backward to weights and hidden layers.
    # In the mirrors' Fourier basis, a layer needs the dense one's arithmetic over their number.
    networks = sum(2 * (sum(x) + recipe.ppo.epochs * (3 * sum(x) - x[0])) for x in weights)
    networks //= len(program.env.symmetry.action)
    state, _ = jax.eval_shape(program.env.reset, jax.random.PRNGKey(0))
    step = jax.make_jaxpr(program.env.step)(state, jnp.zeros(program.env.task.action_size))
    task = _kernel_operations(step.jaxpr)
    return {
        "matmul_flop_per_s": rate,
        "network_flop_per_step": networks,
        "physics_and_task_operations_per_step": task,
        "train_steps_per_s": round(rate / (networks + task)),
        "physics_and_task_steps_per_s": _environment_rate(program),
    }


def _environment_rate(program: Program) -> int:
    """The training environment alone, with no network and no learning."""
    env, config = program.env, program.recipe.ppo
    split = jax.P(*program.mesh.axis_names)

    @runtime.fast_jit
    @jax.shard_map(mesh=program.mesh, in_specs=split, out_specs=split, check_vma=False)
    def roll(states: Any, actions: jax.Array) -> Any:
        def step(_: int, before: Any) -> Any:
            return jax.vmap(env.step)(before[0], actions)

        return jax.lax.fori_loop(0, config.rollout_steps, step, states)

    states = jax.vmap(env.reset)(jax.random.split(jax.random.PRNGKey(0), config.environments))
    actions = jnp.zeros((config.environments, env.task.action_size))
    states = jax.device_put(states, jax.NamedSharding(program.mesh, split))
    states = jax.block_until_ready(roll(states, actions))
    return median_rate(lambda: roll(states, actions), config.steps_per_update, 5)


def _kernel_operations(jaxpr: Any) -> int:
    total = 0
    for eqn in jaxpr.eqns:
        inner = sum(map(_kernel_operations, jax.extend.core.jaxprs_in_params(eqn.params)))
        total += (
            len(eqn.params["graph"].nodes)
            if "graph" in eqn.params
            else eqn.params.get("length", 1) * inner
        )
    return total
