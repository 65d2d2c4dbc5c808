"""Success, judged on the true state as a trial goes on."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from phasegate_jax.envs.truth import CONTACT_THRESHOLD, Truth
from phasegate_jax.physics.spatial import norm

APPROACH_TOLERANCE = 0.10  # m
SPEED_TOLERANCE = 0.02  # m/s
SPIN_TOLERANCE = 0.03  # rad/s
_OPPOSED = math.cos(math.radians(30))
# With friction up to 1, only a pad's front can take a force within 45° of its axis.
_FRONT = math.cos(math.radians(45))

Flag = Bool[Array, ""]
Streak = Int[Array, ""]  # consecutive samples so far; one second spans rate + 1 of them


class Verdict(NamedTuple):
    approached: Flag
    grasped: Flag
    collided: Flag
    touching: Streak
    calm: Streak
    secure: Streak

    @staticmethod
    def blank() -> "Verdict":
        no, zero = jnp.zeros((), bool), jnp.zeros((), jnp.int32)
        return Verdict(no, no, no, zero, zero, zero)

    def detumbled(self, rate_hz: int) -> Flag:
        return self.calm > rate_hz

    def success(self, rate_hz: int) -> Flag:
        return (self.secure > rate_hz) & ~self.collided


def judged(verdict: Verdict, truth: Truth, standoff: float, rate_hz: int) -> Verdict:
    """Adds one control step. Contact must have held at every physics step within it."""
    contacts, normals = truth.world.contacts, truth.pad_normals
    unbroken = jnp.all(contacts.least > CONTACT_THRESHOLD)
    calm = jnp.all(truth.speeds < np.array([SPEED_TOLERANCE, SPIN_TOLERANCE] * 2))
    on_fronts = jnp.all(-jnp.sum(truth.pad_forces * normals, -1) > _FRONT * norm(truth.pad_forces))
    opposed = -normals[0] @ normals[1] > _OPPOSED

    def streak(so_far: Streak, holds: Flag, since_last_sample: Flag | bool = True) -> Streak:
        return jnp.where(holds, jnp.where(since_last_sample, so_far, 0) + 1, 0)

    touching = streak(verdict.touching, truth.in_contact, unbroken)
    return Verdict(
        approached=verdict.approached | (jnp.abs(truth.distance - standoff) <= APPROACH_TOLERANCE),
        grasped=verdict.grasped | (touching > rate_hz),
        collided=verdict.collided | (jnp.min(jnp.stack(contacts.clearance)) <= 0),
        touching=touching,
        calm=streak(verdict.calm, calm),
        secure=streak(verdict.secure, calm & truth.in_contact & on_fronts & opposed, unbroken),
    )
