"""How values change when the scene is mirrored. The networks share weights by this."""

import dataclasses
import enum
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
import scipy.linalg
from jaxtyping import Array, Float

from phasegate_jax.physics.servicer import Servicer


class Kind(enum.Enum):
    SCALARS = enum.auto()
    POLAR = enum.auto()  # a position, velocity or force
    AXIAL = enum.auto()  # a spin or torque
    JOINTS = enum.auto()  # a value per joint of both arms


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Block:
    """Values that mirror alike. With two dimensions, the first is the arm."""

    kind: Kind = dataclasses.field(metadata={"static": True})
    values: Array
    name: str = dataclasses.field(default="", metadata={"static": True})


class Mirror(NamedTuple):
    axes: Float[np.ndarray, "3 3"]
    joints: Float[np.ndarray, "joints joints"]

    def matrix(self, blocks: Sequence[Block]) -> Float[np.ndarray, "n n"]:
        """The signed permutation that this mirror applies to the blocks, flattened and joined."""
        arms = np.eye(2)[:: int(self.axes[1, 1])]
        pieces = []
        for block in blocks:
            piece = {
                Kind.SCALARS: np.eye(block.values.shape[-1]),
                Kind.POLAR: self.axes,
                Kind.AXIAL: self.axes * round(np.linalg.det(self.axes)),
                Kind.JOINTS: self.joints,
            }[block.kind]
            pieces.append(np.kron(arms, piece) if block.values.ndim == 2 else piece)
        return scipy.linalg.block_diag(*pieces)


def mirrors_of(servicer: Servicer) -> list[Mirror]:
    """The identity, and those reflections in y and z that map the stowed servicer onto itself."""
    found = [Mirror(np.eye(3), np.eye(servicer.joints))]
    for signs in ([1.0, -1.0, 1.0], [1.0, 1.0, -1.0]):
        if mirror := _mirror(servicer, np.diag(signs)):
            found += [Mirror(mirror.axes @ old.axes, mirror.joints @ old.joints) for old in found]
    return found


def _mirror(servicer: Servicer, axes: np.ndarray) -> Mirror | None:
    left, right = servicer.arms
    if axes[1, 1] < 0 and len(left) != len(right):
        return None
    image = np.roll(np.arange(servicer.joints), len(left) if axes[1, 1] < 0 else 0)
    anchors, directions = _hinges_at_zero(servicer)
    signs = np.sum(-directions @ axes * directions[image], axis=1).round(6)
    joints = np.eye(servicer.joints)[image] * signs[:, None]
    masses = np.array([link.body.mass for link in left + right])
    matches = (
        np.allclose(np.abs(signs), 1)
        and np.allclose(anchors @ axes, anchors[image], atol=1e-5)
        and np.allclose(joints @ servicer.stowed, servicer.stowed)
        and np.allclose(masses, masses[image])
    )
    return Mirror(axes, joints) if matches else None


def _hinges_at_zero(servicer: Servicer) -> tuple[np.ndarray, np.ndarray]:
    anchors, directions = [], []
    for arm in servicer.arms:
        position, rotation = np.zeros(3), np.eye(3)
        for link in arm:
            position, rotation = position + rotation @ link.offset, rotation @ link.rotation
            anchors.append(position)
            directions.append(rotation @ link.axis)
    return np.array(anchors), np.array(directions)
