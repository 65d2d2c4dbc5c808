"""What Belmonte-Baeza et al. (2026) report, over 1000 trials in their own simulator and scene."""

from typing import Any

from phasegate_jax.envs.scenario import Scenario, load_scenario

NOMINAL: dict[str, Any] = {
    "stages": {
        "approach": {"rate": 1.0},
        "grasp": {"rate": 1.0},
        "detumble": {"rate": 0.995},
        "success": {"rate": 0.995, "interval": (0.988, 0.998)},
    },
    "residual": {
        "target_linear_velocity": 0.0020,
        "target_angular_velocity": 0.0036,
        "base_linear_velocity": 0.0028,
        "base_angular_velocity": 0.0040,
    },
    "residual_std": {
        "target_linear_velocity": 0.0009,
        "target_angular_velocity": 0.0024,
        "base_linear_velocity": 0.0012,
        "base_angular_velocity": 0.0014,
    },
    "time_to_stabilize": {"mean": 9.7, "std": 8.9, "median": 5.9},
    "grasp_loss_rate": 0.0,
    "delta_v_m_s": {"mean": 0.045},
    "violation_percent": {
        "target_linear_velocity": 2.25,
        "target_angular_velocity": 3.55,
        "base_linear_velocity_loose": 0.00,
        "base_angular_velocity_loose": 0.01,
        "base_linear_velocity_tight": 1.43,
        "base_angular_velocity_tight": 2.99,
        "contact_force": 0.27,
        "joint_torque": 0.06,
        "joint_position": 0.02,
        "thruster_force": 0.12,
        "collision": 0.00,
    },
}

_BY_SCENARIO: dict[str, dict[str, Any]] = {
    "nominal": NOMINAL,
    "cylinder": {"stages": {"success": {"rate": 0.992}}},
    "cuboid": {"stages": {"success": {"rate": 0.997}}},
}


def figures_for(scenario: Scenario) -> dict[str, Any] | None:
    """None unless the paper ran this scenario; a user's file of the same name does not count."""
    return next((x for name, x in _BY_SCENARIO.items() if scenario == load_scenario(name)), None)
