"""Phase-gated constrained RL for capturing and detumbling a free-flying object.

The public names load on first use, so importing the package does not import JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from phasegate_jax.adapters.brax_env import BraxEnv as BraxEnv
    from phasegate_jax.agents.config import PpoConfig as PpoConfig
    from phasegate_jax.agents.config import ShacConfig as ShacConfig
    from phasegate_jax.agents.policy import Policy as Policy
    from phasegate_jax.agents.policy import load_policy as load_policy
    from phasegate_jax.agents.ppo import Ppo as Ppo
    from phasegate_jax.agents.shac import Shac as Shac
    from phasegate_jax.analysis.evaluation import evaluate_policy as evaluate_policy
    from phasegate_jax.analysis.identification import identify_target as identify_target
    from phasegate_jax.analysis.sweeps import Sweep as Sweep
    from phasegate_jax.analysis.trials import trial_key as trial_key
    from phasegate_jax.analysis.worst_starts import find_worst_starts as find_worst_starts
    from phasegate_jax.envs.capture import CaptureEnv as CaptureEnv
    from phasegate_jax.envs.gated import GatedEnv as GatedEnv
    from phasegate_jax.envs.scenario import Scenario as Scenario
    from phasegate_jax.envs.scenario import load_scenario as load_scenario
    from phasegate_jax.envs.scored import ScoredEnv as ScoredEnv
    from phasegate_jax.errors import InputError as InputError
    from phasegate_jax.physics.scene import load_scene as load_scene
    from phasegate_jax.recipe import Recipe as Recipe
    from phasegate_jax.recipe import load_recipe as load_recipe
    from phasegate_jax.runs.loop import train_policy as train_policy

_HOMES = {
    "BraxEnv": "adapters.brax_env",
    "CaptureEnv": "envs.capture",
    "GatedEnv": "envs.gated",
    "InputError": "errors",
    "Policy": "agents.policy",
    "Ppo": "agents.ppo",
    "PpoConfig": "agents.config",
    "Recipe": "recipe",
    "Scenario": "envs.scenario",
    "ScoredEnv": "envs.scored",
    "Shac": "agents.shac",
    "ShacConfig": "agents.config",
    "Sweep": "analysis.sweeps",
    "evaluate_policy": "analysis.evaluation",
    "find_worst_starts": "analysis.worst_starts",
    "identify_target": "analysis.identification",
    "load_policy": "agents.policy",
    "load_recipe": "recipe",
    "load_scenario": "envs.scenario",
    "load_scene": "physics.scene",
    "train_policy": "runs.loop",
    "trial_key": "analysis.trials",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'phasegate_jax' has no attribute '{name}'")
    return getattr(importlib.import_module(f"phasegate_jax.{_HOMES[name]}"), name)
