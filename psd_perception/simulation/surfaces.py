"""What the tracer needs to know of the point that a ray has met: its normal, its colour and its finish."""

from typing import Any

import cv2
import numpy as np

from psd_perception.simulation.jit import Array3f, Float, UInt32, dr, mi, table
from psd_perception.simulation.model import Model

WHITE = np.full((1, 1, 3), 255, np.uint8)
GRAIN_TILE = 0.9  # metres
SMOOTH_COSINE = 0.85  # a vertex normal that is farther than this from its face's belongs to a crease


def _mip_chain(texture: np.ndarray) -> np.ndarray:
    """The texture at every halved size, end to end, with a texel in each uint32."""
    levels = [cv2.cvtColor(texture, cv2.COLOR_RGB2RGBA)]
    while len(levels[-1]) > 1:
        levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return np.concatenate([level.reshape(-1, 4) for level in levels]).view(np.uint32)[:, 0]


def _linear(texel: Any) -> Any:
    encoded = Array3f(*(Float((texel >> shift) & 255) for shift in (0, 8, 16))) / 255
    return encoded * encoded * (0.7 + 0.3 * encoded)  # near enough to sRGB's curve


class Surfaces:
    def __init__(self, model: Model, faces: Any, grain: np.ndarray) -> None:
        """`faces` are the model's, as the mesh holds them. `grain` is noise with a deviation of about 1."""
        images = [WHITE if each.texture is None else each.texture for each in model.materials]
        stains = np.repeat(186 + 24 * grain, 3, 2).clip(0, 255).astype(np.uint8)
        chains = {key: _mip_chain(image) for key, image in {id(each): each for each in (stains, *images)}.items()}
        starts = dict(zip(chains, np.cumsum([0, *map(len, chains.values())]), strict=False))
        self._texels, self._grain_side = table(np.concatenate(list(chains.values())), UInt32), len(stains)
        means = {key: (chain[-1:].view(np.uint8)[:3] / 255) ** 2.2 for key, chain in chains.items()}
        colours = np.array([each.colour for each in model.materials])
        self._colours, self._mean_colours = table(colours), table(colours * [means[id(image)] for image in images])
        self._textures = table(np.array([(starts[id(image)], len(image)) for image in images]), UInt32)
        self._finishes = table(np.array([(m.gloss, m.emission, m.tile_size, m.grain) for m in model.materials]))
        self._faces, self._materials = faces, table(model.face_materials, UInt32)
        self._normals, self._uvs = table(model.normals), table(model.uvs)
        self._vertices = table(model.vertices)

    def _corners(self, kind: Any, values: Any, face: Any) -> list[Any]:
        return [dr.gather(kind, values, corner) for corner in dr.gather(mi.Vector3u, self._faces, face)]

    def normal(self, face: Any, weights: Any, ray: Any) -> Any:
        first, second, third = self._corners(Array3f, self._vertices, face)
        flat = dr.normalize(dr.cross(second - first, third - first))
        flat = dr.mulsign(flat, -dr.dot(flat, ray))
        smooth = dr.normalize(_between(self._corners(Array3f, self._normals, face), weights))
        smooth = dr.mulsign(smooth, dr.dot(smooth, flat))
        usable = (dr.abs(dr.dot(smooth, flat) - 1) < 1 - SMOOTH_COSINE) & (dr.dot(smooth, ray) < 0)
        return dr.select(usable, smooth, flat)

    def finish(self, face: Any) -> tuple[Any, Any, Any]:
        """The mean colour, the gloss and the emission."""
        material = dr.gather(UInt32, self._materials, face)
        gloss, emission, _, _ = dr.gather(mi.Vector4f, self._finishes, material)
        return dr.gather(Array3f, self._mean_colours, material), gloss, emission

    def albedo(self, face: Any, weights: Any, point: Any, normal: Any, footprint: Any) -> Any:
        """`footprint` is the width of a pixel on the surface, in metres."""
        material = dr.gather(UInt32, self._materials, face)
        _, _, tile_size, grain = dr.gather(mi.Vector4f, self._finishes, material)
        start, side = dr.gather(mi.Vector2u, self._textures, material)
        # A repeating texture is projected along the axis that the surface faces most.
        x, y, z = dr.abs(normal)
        level = (z > x) & (z > y)
        metres = mi.Vector2f(dr.select(level | (y > x), point.x, point.y), dr.select(level, point.y, point.z))
        uvs, (first, second, third) = (
            self._corners(mi.Vector2f, self._uvs, face),
            self._corners(Array3f, self._vertices, face),
        )
        along, across = uvs[1] - uvs[0], uvs[2] - uvs[0]
        uv_area = dr.abs(along.x * across.y - along.y * across.x)
        own_size = dr.sqrt(dr.norm(dr.cross(second - first, third - first)) / (uv_area + 1e-12))
        uv = dr.select(tile_size > 0, metres / tile_size, _between(uvs, weights))
        colour = self._look_up(start, side, uv, footprint / dr.select(tile_size > 0, tile_size, own_size))
        stains = self._look_up(UInt32(0), UInt32(self._grain_side), metres / GRAIN_TILE, footprint / GRAIN_TILE)
        return dr.gather(Array3f, self._colours, material) * colour * (1 + grain * (4 * stains - 2))

    def _look_up(self, start: Any, side: Any, uv: Any, footprint: Any) -> Any:
        """Bilinear, in the mip level whose texels are as large as the footprint, which is a share of the texture."""
        halvings = UInt32(dr.clip(dr.log2(footprint * Float(side)) + 0.3, 0, dr.log2(Float(side)) + 0.01))
        width = dr.maximum(side >> halvings, 1)
        start = start + (side * side - width * width) // 3 * 4
        column, row = ((each - dr.floor(each)) * Float(width) + Float(width) - 0.5 for each in (uv.x, -uv.y))
        colour = Array3f(0)
        for down, across in np.ndindex(2, 2):
            y, x = dr.floor(row) + down, dr.floor(column) + across
            texel = dr.gather(
                UInt32, self._texels, start + (UInt32(y) & (width - 1)) * width + (UInt32(x) & (width - 1))
            )
            colour += _linear(texel) * (1 - dr.abs(row - y)) * (1 - dr.abs(column - x))
        return colour


def _between(corners: list[Any], weights: Any) -> Any:
    return corners[0] * (1 - weights.x - weights.y) + corners[1] * weights.x + corners[2] * weights.y
