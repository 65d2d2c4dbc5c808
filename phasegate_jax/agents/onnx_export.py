"""A pilot with its whole controller, as an ONNX model. docs/export.md describes its interface."""

import importlib.metadata
import json

import jax
import jax.numpy as jnp
import numpy as np
import onnx
from jax.flatten_util import ravel_pytree
from jaxtyping import Array
from onnx import helper

from phasegate_jax.agents.classical import Classical, classical_action
from phasegate_jax.agents.pilot import Pilot
from phasegate_jax.agents.policy import Policy
from phasegate_jax.envs.controller import Percept
from phasegate_jax.envs.features import joined
from phasegate_jax.envs.sensors import Observation
from phasegate_jax.fusion.onnx_writer import Writer

_OPSET = helper.make_opsetid("", 17)


def to_onnx(pilot: Pilot) -> onnx.ModelProto:
    """(observation, memory) → (control, action, next_memory). The memory starts as zeros."""
    env, writer = pilot.environment(), Writer()
    flight, (blank, unpack) = env.flight, ravel_pytree(env.flight.blank())
    seen = jax.eval_shape(env.reset, jax.random.PRNGKey(0)).observation.size
    inputs = {"observation": seen, "memory": blank.size}
    outputs = {"control": env.action_size, "action": env.action_size, "next_memory": blank.size}

    def perceive(observation: Array, memory: Array) -> tuple[Array, Array]:
        estimate, command = unpack(memory)
        estimate, blocks = flight.perceive(estimate, command, Observation.of(observation))
        values = joined(blocks)
        if isinstance(pilot, Classical):  # it has no layers, so this is its action already
            values = classical_action(flight, pilot.gains, Percept(observation, estimate, values))
        return values, ravel_pytree((estimate, command))[0]

    def actuate(action: Array, memory: Array) -> tuple[Array, Array, Array]:
        estimate, command = unpack(memory)
        action, command, control = flight.actuate(estimate, command, action)
        in_order = jnp.stack([control[k] for k in flight.servicer.control_order.tolist()])
        return in_order, action, ravel_pytree((estimate, command))[0]

    values, memory = writer.call(perceive, list(inputs.items()))
    for index, layer in enumerate(pilot.layers if isinstance(pilot, Policy) else ()):
        weights = (writer.constant(np.asarray(x, np.float32)) for x in layer)
        values = writer.apply("Gemm", writer.apply("Relu", values) if index else values, *weights)
    results = writer.call(actuate, [(values, env.action_size), (memory, blank.size)])
    for name, result in zip(outputs, results, strict=True):
        writer.apply("Identity", result, name=name)

    graph = helper.make_graph(
        writer.nodes, "controller", _ports(inputs), _ports(outputs), writer.constants
    )
    model = helper.make_model_gen_version(
        graph,
        opset_imports=[_OPSET],
        producer_name="phasegate_jax",
        producer_version=importlib.metadata.version("phasegate_jax"),
    )
    helper.set_model_props(
        model, {"rate_hz": json.dumps(flight.config.rate_hz), "mjcf": pilot.mjcf}
    )
    onnx.checker.check_model(model, full_check=True)
    return model


def _ports(sizes: dict[str, int]) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", size])
        for name, size in sizes.items()
    ]
