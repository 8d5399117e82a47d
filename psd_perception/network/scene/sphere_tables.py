"""The sphere that the mesh network deforms. Free of torch, since a graph takes these tables as weights."""

import numpy as np

from psd_perception.geometry.mesh import sphere
from psd_perception.network.scene.spec import SPHERE_SUBDIVISIONS


def sphere_tables(subdivisions: int) -> dict[str, np.ndarray]:
    """Its vertices and faces, and which of its parts touch. `Template` describes them."""
    ball = sphere(subdivisions)
    sides = np.sort(ball.faces[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2))
    edges, side_edges = np.unique(sides, axis=0, return_inverse=True)
    ends = np.argsort(edges.ravel(), kind="stable")
    owners = edges.ravel()[ends]
    slots = np.arange(len(ends)) - np.searchsorted(owners, owners)
    vertex_edges, neighbours = (np.full((len(ball.vertices), 6), filler) for filler in (len(edges), 0))
    vertex_edges[owners, slots], neighbours[owners, slots] = ends // 2, edges.ravel()[ends ^ 1]
    tables = {"vertices": ball.vertices, "faces": ball.faces, "edges": edges, "neighbours": neighbours}
    tables |= {"face_edges": side_edges.reshape(-1, 3), "vertex_edges": vertex_edges}
    tables["edge_faces"] = np.argsort(side_edges.ravel(), kind="stable").reshape(-1, 2) // 3
    return tables


def template_weights() -> dict[str, np.ndarray]:
    """The tables of the finest sphere, by their names in the mesh graph."""
    return {f"template.{name}": table for name, table in sphere_tables(SPHERE_SUBDIVISIONS).items()}
