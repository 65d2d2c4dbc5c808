"""Which pair of faces to grip. Rewards apply this to the truth, features to the estimate."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from phasegate_jax.physics.interface import Rotation, Vector
from phasegate_jax.physics.spatial import skew, unit

_LOOKAHEAD = 0.6  # s
_LEFT = np.array([0.0, 1.0, 0.0])


def face_normals(
    rotation: Rotation, relative_spin: Vector, pad_positions: Float[Array, "2 3"]
) -> Float[Array, "2 3"]:
    """Outward normals of the faces for the left and right pad.

    They lie on the target's axis that will soon be nearest to the base's y axis. The line between
    the pads counts as much as that axis, so that a pair once followed is not dropped at a tie.
    """
    axes = rotation.T
    soon = axes + _LOOKAHEAD * (axes @ skew(relative_spin).T)
    alignment = soon @ (_LEFT + unit(pad_positions[0] - pad_positions[1]))
    best = jnp.abs(alignment) == jnp.max(jnp.abs(alignment))
    left = unit(jnp.where(best, jnp.sign(alignment), 0) @ axes)
    return jnp.stack([left, -left])
