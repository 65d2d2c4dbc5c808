"""What every engine takes and returns. Engines step one world; `jax.vmap` makes the batch."""

from typing import Literal, NamedTuple, Protocol

from jaxtyping import Array, Float

from phasegate_jax.physics.hull import Hull

Scalar = Float[Array, ""]
Vector = Float[Array, "3"]
Rotation = Float[Array, "3 3"]
Shape = Literal["box", "cylinder", "sphere", "box-or-cylinder"] | Hull


class Target(NamedTuple):
    """The target's physical properties, in its own frame, whose origin is its geometric centre."""

    half_size: Vector  # a cylinder's axis is z
    mass: Scalar
    com: Vector
    inertia: Vector  # principal moments about the centre of mass
    friction: Scalar
    axes: Float[Array, "4"] | None = None  # the principal axes' attitude, if not the frame's own
    round: Scalar | None = None  # for "box-or-cylinder": 1 for a cylinder, 0 for a box


class PadVariation(NamedTuple):
    """How the pads differ from the model's, unknown to the controller. For training only."""

    extension: Scalar  # m further out along their normals
    spread: Float[Array, "2"]  # scale of the contact patch along each pad's x and y


class PhysicsState(NamedTuple):
    """Positions and velocities in MuJoCo's order and conventions: base, left, right, target."""

    qpos: Float[Array, " nq"]
    qvel: Float[Array, " nv"]
    wrench: Float[Array, "6"]  # thrust and wheel torque after their lag
    memory: Float[Array, " memory"]  # the engine's own: friction springs or a solver's warm start


class Clearance(NamedTuple):
    """Smallest gaps between things that must not touch, in metres. Zero or less is a collision."""

    target: Scalar  # from the target to the hull, booms and arms
    hands: Scalar  # from the target to the links that carry the pads, which come close by design
    servicer: Scalar  # between parts of the servicer


class Contacts(NamedTuple):
    """What touched during one control step."""

    force: Float[Array, "2 3"]  # on each pad from the target, in the world frame, at the end
    peak: Float[Array, "2"]  # largest and smallest norm of that force over the physics steps
    least: Float[Array, "2"]
    clearance: Clearance


class Engine(Protocol):
    """Advances one world by one control step."""

    memory_size: int

    def step(
        self,
        state: PhysicsState,
        target: Target,
        control: Float[Array, " nu"],
        pads: PadVariation | None = None,
    ) -> tuple[PhysicsState, Contacts]:
        """`control` holds the joint targets, then thrust and wheel torque in the base frame."""
        ...
