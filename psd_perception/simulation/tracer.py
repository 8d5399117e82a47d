"""Traces a place with Mitsuba: exact geometry and textures at every pixel, and the light at every third.

Light varies slowly, so it is gathered on a coarse grid, denoised there, and spread along the surfaces. The whole
place is one mesh, and all that varies is data, so Dr.Jit compiles each kernel once.
"""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import pyoidn

from psd_perception.simulation import textures
from psd_perception.simulation.jit import Array3f, Float, UInt32, as_numpy, dr, mi, table, uniform
from psd_perception.simulation.model import Model
from psd_perception.simulation.place import Light
from psd_perception.simulation.surfaces import Surfaces

LIGHT_STRIDE = 3
PATHS = 2  # to a cell of the coarse grid
LIGHT_SLOTS = 64
AMBIENT = 0.11  # stands in for light that has bounced twice or more
BRIGHTEST = 30  # a path that brings more than this would leave a blotch
LIFT = 5e-4  # metres off a surface, so that a ray does not meet the one that it leaves


@dataclass(frozen=True)
class Geometry:
    depth: np.ndarray  # along the optical axis, NaN where a ray meets nothing
    normals: np.ndarray  # in the optical frame
    faces: np.ndarray  # the index of the face that each pixel shows


@dataclass(frozen=True)
class Traced(Geometry):
    radiance: np.ndarray  # linear RGB


@dataclass(frozen=True)
class Lighting:
    slots: np.ndarray  # to draw from evenly: each light stands as often as it matters, with its power shared out
    power: float  # of the lights that matter, which sets the ambient light

    @classmethod
    def of(cls, lights: list[Light], odds: np.ndarray, steady: bool = False) -> "Lighting":
        """`odds` says how much each light matters here. `steady` is for video, which flickers if a far light adds all
        of its power in the frames in which it gets a slot."""
        shares = odds / odds.sum()
        chosen = np.searchsorted(np.cumsum(odds) / odds.sum(), (np.arange(LIGHT_SLOTS) + 0.5) / LIGHT_SLOTS)
        slots = np.array([[light.centre, light.size, light.power, light.direction] for light in lights], float)
        expected_power = slots[:, 2].mean(1) @ np.minimum(shares * LIGHT_SLOTS, 1)
        slots = slots[chosen]
        slots[:, 2] *= LIGHT_SLOTS / np.bincount(chosen)[chosen, None]
        return cls(slots, expected_power if steady else slots[:, 2].mean())


@dataclass(frozen=True)
class _Hit:
    valid: Any
    distance: Any
    point: Any
    normal: Any  # facing the ray
    face: Any
    weights: Any  # of the face's second and third corners


class Tracer:
    def __init__(self, model: Model) -> None:
        faces, mesh = table(model.faces, UInt32), mi.Mesh("place", face_normals=True)
        mesh.from_fields(
            mi.TensorXu(faces, model.faces.shape), mi.TensorXf(table(model.vertices), model.vertices.shape)
        )
        self._scene = mi.load_dict({"type": "scene", "place": mesh})
        self._surfaces = Surfaces(model, faces, textures.noise(np.random.default_rng(0), 4, octaves=8))

    def distances(self, rays: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """The depth along rays (..., 2), which are x/z and y/z of a camera at that pose. Inf for a miss."""
        return as_numpy(self._trace(*self._camera_rays(rays, pose)).distance).reshape(rays.shape[:-1])

    def geometry(self, rays: np.ndarray, pose: np.ndarray) -> Geometry:
        """What `render` gives but for the picture, which is most of its time."""
        return Geometry(*_images(self._trace(*self._camera_rays(rays, pose)), pose, rays.shape[:2]))

    def render(self, rays: np.ndarray, pose: np.ndarray, lighting: Lighting, seed: int, paths: int = PATHS) -> Traced:
        shape, coarse_rays = rays.shape[:2], rays[LIGHT_STRIDE // 2 :: LIGHT_STRIDE, LIGHT_STRIDE // 2 :: LIGHT_STRIDE]
        coarse, irradiance, reflected = self._gather_light(coarse_rays, pose, lighting, seed, paths)
        origin, direction = self._camera_rays(rays, pose)
        hit, view = self._trace(origin, direction), dr.normalize(direction)
        cosine = dr.abs(dr.dot(view, hit.normal))
        pixel = uniform(np.nanmedian(np.diff(rays[shape[0] // 2, :, 0])))
        footprint = hit.distance * pixel / dr.maximum(cosine, 0.02) ** 0.7
        albedo = self._surfaces.albedo(hit.face, hit.weights, hit.point, hit.normal, footprint)
        _, gloss, emission = self._surfaces.finish(hit.face)
        light, mirrored = _spread(hit, shape, coarse, coarse_rays.shape[:2], irradiance, reflected)
        fresnel = gloss * (0.04 + 0.8 * (1 - cosine) ** 5)
        radiance = dr.select(hit.valid, albedo * (light * (1 - fresnel) + emission) + mirrored * fresnel, 0)
        return Traced(*_images(hit, pose, shape, radiance))

    def _camera_rays(self, rays: np.ndarray, pose: np.ndarray) -> tuple[Any, Any]:
        """Not of unit length, so that distances along them are depths. Where a lens has no ray, they have no length."""
        right, down, ahead, origin = (Array3f(*map(uniform, column)) for column in pose[:3].T)
        x, y = table(rays[..., 0]), table(rays[..., 1])
        return origin, dr.select(dr.isnan(x), 0, right * x + down * y + ahead)

    def _trace(self, origin: Any, direction: Any, active: Any = True) -> _Hit:
        active = active & (dr.squared_norm(direction) > 0)
        found = self._scene.ray_intersect_preliminary(mi.Ray3f(origin, direction), active=active)
        valid = found.is_valid()
        face, distance = dr.select(valid, found.prim_index, 0), dr.select(valid, found.t, 0)
        normal = self._surfaces.normal(face, found.prim_uv, direction)
        return _Hit(
            valid, dr.select(valid, distance, math.inf), origin + direction * distance, normal, face, found.prim_uv
        )

    def _gather_light(
        self, rays: np.ndarray, pose: np.ndarray, lighting: Lighting, seed: int, paths: int
    ) -> tuple[_Hit, Any, Any]:
        """On the coarse grid: the hits, the light that falls on them, and the light that they would mirror."""
        origin, direction = self._camera_rays(rays, pose)
        coarse = self._trace(origin, direction)
        dr.eval(coarse, direction)
        cell = dr.arange(UInt32, rays[..., 0].size * paths) // paths
        point, normal, view = (
            dr.gather(Array3f, Array3f(each), cell) for each in (coarse.point, coarse.normal, direction)
        )
        generator, lights = mi.PCG32(len(cell)), [table(lighting.slots[:, part]) for part in range(4)]
        generator.seed(
            mi.UInt64(dr.opaque(UInt32, seed)) + mi.UInt64(dr.arange(UInt32, len(cell))) * 2654435761, mi.UInt64(cell)
        )

        def random() -> Any:
            return generator.next_float32()

        def lit(point: Any, normal: Any) -> Any:
            slot = UInt32(random() * (LIGHT_SLOTS - 0.01))
            centre, size, power, facing = (dr.gather(Array3f, each, slot) for each in lights)
            towards = centre + size * (Array3f(random(), random(), random()) - 0.5) - point
            squared, way = dr.squared_norm(towards), dr.normalize(towards)
            beam = dr.select(dr.squared_norm(facing) > 0, dr.maximum(-dr.dot(facing, way), 0), 0.6)
            falling = beam * dr.maximum(dr.dot(normal, way), 0) / (squared + 0.3)
            ray = mi.Ray3f(point + LIFT * normal, towards)
            ray.maxt = Float(0.999)
            return dr.select(self._scene.ray_test(ray, active=falling > 0), 0, power * falling)

        ambient = uniform(AMBIENT * (lighting.power**0.5 + 0.1))

        def arriving(way: Any, active: Any = True, glow: float = 0.0) -> Any:
            """From the next surface that way. What that gets from others is taken to be even, but for crevices."""
            hit = self._trace(point + LIFT * normal, way, active)
            colour, _, emission = self._surfaces.finish(hit.face)
            further = ambient * (1 - dr.exp(-0.25 - hit.distance / 0.5))
            return dr.select(hit.valid, colour * (lit(hit.point, hit.normal) + further + glow * emission), 0)

        scattered = mi.Frame3f(normal).to_world(mi.warp.square_to_cosine_hemisphere(mi.Point2f(random(), random())))
        irradiance = lit(point, normal) + arriving(scattered) + 0.06 * ambient
        gloss = self._surfaces.finish(dr.gather(UInt32, coarse.face, cell))[1]
        view = dr.normalize(view)
        mirror = (
            view
            - 2 * dr.dot(view, normal) * normal
            + 0.25 * (1.05 - gloss) * (Array3f(random(), random(), random()) - 0.5)
        )
        reflected = arriving(mirror, gloss > 0.15, glow=1)
        dr.eval(irradiance, reflected)
        irradiance, reflected = (
            np.nan_to_num(as_numpy(each)).clip(0, BRIGHTEST).reshape(*rays.shape[:2], paths, 3).mean(2)
            for each in (irradiance, reflected)
        )
        normals = np.nan_to_num(as_numpy(coarse.normal)).reshape(irradiance.shape)
        denoised = pyoidn.denoise(irradiance, albedo=np.ones_like(normals), normal=normals, hdr=True, quality="fast")
        return coarse, table(denoised), table(cv2.GaussianBlur(reflected, (0, 0), 0.9))


def _images(hit: _Hit, pose: np.ndarray, shape: tuple[int, ...], *others: Any) -> list[np.ndarray]:
    """The fields of a Geometry, and then the others, from one run of a kernel."""
    results = dr.select(hit.valid, hit.distance, math.nan), hit.normal, hit.face, *others
    dr.eval(results)
    depth, normals, faces, *rest = (as_numpy(each).reshape(*shape, -1) for each in results)
    return [depth[..., 0], cv2.transform(normals, pose[:3, :3].T), faces[..., 0], *rest]


def _spread(hit: _Hit, shape: tuple[int, ...], coarse: _Hit, cells: tuple[int, ...], *images: Any) -> list[Any]:
    """Coarse images at every pixel, from those of the nine nearest cells that lie on the pixel's own surface."""
    index = dr.arange(UInt32, shape[0] * shape[1])
    row, column = (Float(each) / LIGHT_STRIDE for each in (index // shape[1], index % shape[1]))
    sums, total, centre = [Array3f(0) for _ in images], Float(0), (LIGHT_STRIDE // 2) / LIGHT_STRIDE
    for down, across in np.ndindex(3, 3):
        y = dr.clip(dr.floor(row + 0.01) + (down - 1), 0, cells[0] - 1)
        x = dr.clip(dr.floor(column + 0.01) + (across - 1), 0, cells[1] - 1)
        cell = UInt32(y * cells[1] + x)
        normal, point = (dr.gather(Array3f, Array3f(each), cell) for each in (coarse.normal, coarse.point))
        off_plane = dr.dot(point - hit.point, hit.normal) / (0.01 * hit.distance)
        unlike = 1 + 30 * (1 - dr.dot(normal, hit.normal)) + dr.minimum(off_plane * off_plane, 30)
        weight = dr.exp(-1.6 * (dr.square(y + centre - row) + dr.square(x + centre - column))) / (unlike * unlike)
        sums = [each + weight * dr.gather(Array3f, image, cell) for each, image in zip(sums, images, strict=True)]
        total += weight
    return [each / total for each in sums]
