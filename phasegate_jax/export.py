"""`python -m phasegate_jax.export`"""

from pathlib import Path

from phasegate_jax.cli import run_command
from phasegate_jax.errors import import_extra
from phasegate_jax.outputs import require_new, write_whole


def main(out: Path, policy: str = "paper", overwrite: bool = False) -> None:
    """Write the whole controller, from observation to actuator commands, as one ONNX file.

    Args:
        out: The .onnx file to write.
        policy: A run folder, a policy file, paper, robust or classical.
        overwrite: Replace the file if it exists.
    """
    require_new(out, overwrite)
    import_extra("onnx", "onnx")

    # Imported here, so that --help needs no JAX.
    from phasegate_jax.agents.onnx_export import to_onnx
    from phasegate_jax.agents.policy import load_policy

    write_whole(out, to_onnx(load_policy(policy)).SerializeToString())
    print(f"Controller: {out}")


if __name__ == "__main__":
    run_command(main, "export")
