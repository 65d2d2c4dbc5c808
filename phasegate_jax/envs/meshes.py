"""Reads a target's convex mesh from an STL or OBJ file."""

from pathlib import Path
from typing import Any

import numpy as np

from phasegate_jax.errors import InputError
from phasegate_jax.physics.hull import MAX_VERTICES, Hull

_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
_LARGEST_FILE = 50_000_000  # bytes
_DEEPEST_DENT = 0.01  # of the mesh's diagonal
_SAMPLED_FACES = 2000


def with_mesh_read(target: dict[str, Any], scenario: Path) -> dict[str, Any]:
    """A `[target]` table with the vertices in place of the file, which a run then need not keep."""
    if "mesh" not in target:
        return target
    rest = dict(target)
    name, units = rest.pop("mesh"), str(rest.pop("mesh_units", ""))
    if units not in _METRES:
        raise InputError(f"{scenario}: target.mesh_units must be one of {', '.join(_METRES)}")
    try:
        vertices = _hull_vertices(scenario.parent / str(name), _METRES[units])
    except (ValueError, OSError) as error:
        raise InputError(f"{scenario}: target.mesh: {name}: {error}") from None
    return {"shape": "mesh"} | rest | {"vertices_m": vertices}


def _hull_vertices(path: Path, scale: float) -> list[list[float]]:
    import trimesh  # on demand: it takes half a second

    if path.suffix.lower() not in (".stl", ".obj"):
        raise ValueError("give an STL or OBJ file")
    if path.stat().st_size > _LARGEST_FILE:
        raise ValueError(f"it is over the limit of {_LARGEST_FILE // 10**6} MB; simplify it")
    try:
        mesh = trimesh.load_mesh(path, skip_materials=True).apply_scale(scale)
        Hull(tuple(map(tuple, mesh.vertices))).require_solid()
    except (IndexError, TypeError):
        raise ValueError("it holds no readable triangles") from None
    hull = mesh.convex_hull
    if len(hull.vertices) > MAX_VERTICES:
        raise ValueError(f"its hull has over {MAX_VERTICES:,} vertices; simplify it")
    middles = mesh.triangles_center[np.argsort(-mesh.area_faces)[:_SAMPLED_FACES]]
    offsets = np.sum(hull.face_normals * hull.triangles_center, axis=1)
    dent = (offsets - middles @ hull.face_normals.T).min(axis=1).max()
    if dent > _DEEPEST_DENT * mesh.scale:
        raise ValueError(f"it is not convex, by {dent:.3g} m; export its convex hull instead")
    return sorted(hull.vertices.round(7).tolist())
