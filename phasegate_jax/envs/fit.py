"""Whether a servicer could hold a scenario's targets at all."""

from phasegate_jax.envs.scenario import Scenario, within_limits
from phasegate_jax.errors import InputError
from phasegate_jax.physics.servicer import Servicer


def require_fit(scenario: Scenario, servicer: Servicer) -> None:
    within_limits(scenario, scenario.name)
    narrowest = min(high for _, high in scenario.target.extents)
    if narrowest >= servicer.pad_gap:
        raise InputError(
            f"{scenario.name}: the target cannot fit between the pads: it is {narrowest:g} m "
            f"across at its narrowest, and the stowed pads are {servicer.pad_gap:.2f} m apart"
        )
