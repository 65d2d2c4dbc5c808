"""A convex mesh, as the hull of its vertices."""

import dataclasses
import functools
from typing import Any

import numpy as np
from jaxtyping import Float

MAX_VERTICES = 5000


@dataclasses.dataclass(frozen=True)
class Hull:
    """Its frame has its origin in the middle of its bounding box."""

    vertices: tuple[tuple[float, float, float], ...]

    def require_solid(self) -> None:
        if np.linalg.matrix_rank(self.points - self.points[0], tol=1e-4) < 3:
            raise ValueError("the mesh is flat, or under a tenth of a millimetre across")

    @functools.cached_property
    def points(self) -> Float[np.ndarray, "vertices 3"]:
        given = np.array(self.vertices)
        return given - (given.min(axis=0) + given.max(axis=0)) / 2

    @functools.cached_property
    def planes(self) -> Float[np.ndarray, "faces 4"]:
        """Outward normals and offsets: negative inside, by the distance."""
        normals, corners = self._mesh.face_normals, self._mesh.triangles[:, 0]
        planes = np.column_stack([normals, -np.sum(normals * corners, axis=1)])
        return np.unique(planes.round(9), axis=0)

    @property
    def centroid(self) -> Float[np.ndarray, "3"]:
        return self._mesh.center_mass

    @property
    def inertia_per_kg(self) -> Float[np.ndarray, "3 3"]:
        return self._mesh.moment_inertia / self._mesh.mass

    @functools.cached_property
    def _mesh(self) -> Any:
        import trimesh  # on demand: it takes half a second

        return trimesh.convex.convex_hull(self.points)
