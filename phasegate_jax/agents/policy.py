"""A trained policy, and the one file that holds all that is needed to run it."""

import dataclasses
import io
import json
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, overload

import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Float

from phasegate_jax.agents.classical import Classical
from phasegate_jax.agents.layers import Layer, Layers, forward
from phasegate_jax.agents.pilot import Pilot
from phasegate_jax.envs.controller import Controller, Percept
from phasegate_jax.errors import InputError
from phasegate_jax.recipe import Recipe, upgraded
from phasegate_jax.settings import as_mapping, parse

FORMAT = 1
POLICY_FILE = "policy.npz"
SHIPPED = Path(__file__).parents[1] / "policies"


@dataclasses.dataclass(frozen=True, eq=False)
class Policy(Pilot):
    """Deterministic. The normaliser is folded into the first layer."""

    layers: Layers

    def __call__(self, features: Float[Array, "*batch features"]) -> Float[Array, "*batch action"]:
        return forward(self.layers, features)

    @property
    def law(self) -> Partial:
        return Partial(_network_law, self.layers)

    def to_bytes(self) -> bytes:
        header = {"format": FORMAT, "recipe": as_mapping(self.recipe), "mjcf": self.mjcf}
        arrays = {"header": np.array(json.dumps(header).encode())}
        for index, layer in enumerate(self.layers):
            arrays |= {
                f"weight{index}": np.asarray(layer.weight),
                f"bias{index}": np.asarray(layer.bias),
            }
        buffer = io.BytesIO()
        np.savez_compressed(buffer, allow_pickle=False, **arrays)
        return buffer.getvalue()


def _network_law(layers: Layers, _: Controller, percept: Percept) -> Float[Array, " action"]:
    return forward(layers, percept.features)


def load_policies(sources: Iterable[str | Path]) -> dict[str, Pilot]:
    """By name. A run of several seeds gives one policy for each."""
    found: list[str | Path] = []
    for source in sources:
        seeds = sorted(path.parent for path in Path(source).glob(f"seed-*/{POLICY_FILE}"))
        found += seeds or [source]
    if not found:
        raise InputError("give at least one policy")
    return {str(source): load_policy(source) for source in found}


@overload
def load_policy(source: Literal["classical"]) -> Classical: ...  # type: ignore[overload-overlap]
@overload
def load_policy(source: str | Path = "paper") -> Policy: ...
def load_policy(source: str | Path = "paper") -> Pilot:
    """A shipped policy by name, a run folder, or a policy file. Loading runs no code from it."""
    if source == "classical":
        return Classical()
    shipped = {path.stem: path for path in SHIPPED.glob("*.npz")}
    path = shipped.get(str(source), Path(source))
    path = path / POLICY_FILE if path.is_dir() else path
    if not path.is_file():
        raise InputError(
            f"no policy at '{path}': give a run folder, a policy file, "
            f"{', '.join(sorted(shipped))} or classical"
        )
    try:
        with np.load(path, allow_pickle=False) as file:
            header = json.loads(file["header"].item())
            if header["format"] > FORMAT:
                raise InputError(f"{path} has format {header['format']}; upgrade phasegate_jax")
            count = len(file.files) // 2
            layers = tuple(Layer(file[f"weight{k}"], file[f"bias{k}"]) for k in range(count))
            return Policy(parse(Recipe, upgraded(header["recipe"]), path), header["mjcf"], layers)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is damaged, or is not a policy file") from None
