"""Inputs that several test modules make."""

import json
import resource
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import yaml

from psd_perception.geometry.camera import Camera
from psd_perception.geometry.rigid import to_pose
from psd_perception.network.spec import NetworkSpec
from psd_perception.runtime.backend import Backend

ROOT = Path(__file__).parents[1]
TINY_NETWORK = {
    "encoder": "vit_tiny_patch16_224",
    "encoder_depth": 3,
    "widths": [16, 16, 16],
    "input_shapes": [[64, 96]],
    "canonical_focal": 78,
    "focal_range": [45, 140],
    "classes": ["wall", "floor", "box"],
    "floor_class": "floor",
}
TINY_SCENE = {
    "kinds": {"box": {"size": [0.5, 0.55, 0.8], "longest": 0.8, "also_called": ["wooden crate"]}},
    "wall_classes": ["wall"],
}
# The start of a program that meets an installation without the extra `torch`.
WITHOUT_TORCH = """
import importlib.machinery, sys
class Hiding(importlib.machinery.PathFinder):
    @classmethod
    def find_spec(cls, name, *rest):
        return None if name in ("torch", "timm", "onnxscript") else super().find_spec(name, *rest)
sys.meta_path[sys.meta_path.index(importlib.machinery.PathFinder)] = Hiding
"""
# The calibration that scikit-image documents for its Middlebury photograph.
MOTORCYCLE = Camera(741, 500, 994.978, 994.978, 311.193, 254.877)


def photograph():
    """The image, and its true depth in metres."""
    from skimage.data import stereo_motorcycle

    image, _, disparity = stereo_motorcycle()
    return image, np.where(np.isfinite(disparity), 0.193001 * MOTORCYCLE.fx / (disparity + 31.086), np.nan)


def texture(height, width, seed=0):
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def write_image(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), image[..., ::-1] if image.ndim == 3 else image)[1].tobytes())
    return path


@contextmanager
def disk_of(size):
    """Python ignores SIGXFSZ, so a write past the limit fails as it does on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def write_calibration(path, camera):
    document = {
        "image_width": camera.width,
        "image_height": camera.height,
        "camera_matrix": {"data": camera.matrix.ravel().tolist()},
        "distortion_model": camera.lens,
        "distortion_coefficients": {"data": list(camera.distortion)},
    }
    path.write_text(yaml.safe_dump(document))
    return path


def room(camera, height=1.3, wall=4.0):
    """A level camera facing a wall across a floor: its image, depth, labels and normals."""
    down = camera.rays()[..., 1]
    is_floor = down > height / wall
    depth = np.where(is_floor, height / np.maximum(down, 1e-6), wall).astype(np.float32)
    normals = np.where(is_floor[..., None], [0, -1, 0], [0, 0, -1]).astype(np.float32)
    image = texture(*depth.shape) // 4 + np.where(is_floor[..., None], [150, 60, 20], [40, 120, 180]).astype(np.uint8)
    return image, depth, (1 + is_floor).astype(np.uint8), normals


class Scene:
    """A textured room of boxes, ray cast for any pose. The world has x ahead, y left and z up."""

    def __init__(self, wall=5.0):
        self.room, self.boxes = np.array([[-1, -3, 0], [wall, 3, 3.0]]), []
        coarse = np.random.default_rng(1).integers(0, 256, (48, 48, 3), np.uint8)
        self.paper = cv2.resize(coarse, (768, 768), interpolation=cv2.INTER_CUBIC)

    @staticmethod
    def pose(x=0.0, y=0.0, height=1.0, pitch=0.25, yaw=0.0):
        pose = np.eye(4)
        turn = cv2.Rodrigues(np.array([0, 0, yaw], float))[0] @ cv2.Rodrigues(np.array([0, pitch, 0], float))[0]
        pose[:3, :3], pose[:3, 3] = turn @ [[0, 0, 1], [-1, 0, 0], [0, -1, 0]], (x, y, height)
        return pose

    def render(self, camera, pose):
        """The image, depth, labels (1 wall, 2 floor, 3 box) and normals."""
        rays = camera.points(np.ones((camera.height, camera.width), np.float32)) @ pose[:3, :3].T + 1e-9
        exits = np.maximum(*((corner - pose[:3, 3]) / rays for corner in self.room))
        depth, axis, origin = exits.min(-1), exits.argmin(-1), np.zeros_like(rays)
        labels = np.where((axis == 2) & (rays[..., 2] < 0), 2, 1)
        for box in np.array(self.boxes):
            near, far = np.sort([(corner - pose[:3, 3]) / rays for corner in box], 0)
            hit = (near.max(-1) < far.min(-1)) & (near.max(-1) > 0) & (near.max(-1) < depth)
            depth[hit], axis[hit], labels[hit], origin[hit] = near.max(-1)[hit], near.argmax(-1)[hit], 3, box[0]
        spots = (pose[:3, 3] + rays * depth[..., None] - origin) @ [[1, 0.3], [1, 0], [0, 1]] * 90 % 767
        image = cv2.remap(self.paper, spots.astype(np.float32), None, cv2.INTER_LINEAR)
        normals = (-np.sign(rays) * np.eye(3)[axis]) @ pose[:3, :3]
        return image, depth.astype(np.float32), labels.astype(np.uint8), normals.astype(np.float32)


def write_tum(folder, frames=6):
    """A short walk through a Scene."""
    camera, scene, lists = Camera.centred(160, 120, 130), Scene(wall=3.5), {"rgb": "", "depth": "", "groundtruth": ""}
    scene.boxes = [[(2, 0.2, 0), (2.5, 0.8, 0.7)]]
    for index in range(frames):
        stamp, pose = f"{100 + index / 10:.6f}", Scene.pose(0.02 * index, 0.003 * index**2, 1 + 0.01 * (index % 2))
        image, depth, _, _ = scene.render(camera, pose)
        for kind, content in (("rgb", image), ("depth", np.rint(depth * 5000).astype(np.uint16))):
            write_image(folder / kind / f"{stamp}.png", content)
            lists[kind] += f"{stamp} {kind}/{stamp}.png\n"
        lists["groundtruth"] += f"{stamp} {' '.join(map(str, to_pose(pose)))}\n"
    for name, text in lists.items():
        (folder / f"{name}.txt").write_text(text)
    write_calibration(folder / "camera.yaml", camera)
    return folder


def write_nyuv2(root, frames=2):
    camera, geometry = Camera.centred(640, 480, 520), {}
    for index in range(frames):
        name = f"{index:04d}"
        image, depth, labels, _ = room(camera, wall=4.0 + 2 * index)
        write_image(root / "rgb" / f"{name}.jpg", image)
        write_image(root / "depth" / f"{name}.png", np.rint(depth * 1000).astype(np.uint16))
        write_image(root / "label40" / f"{name}.png", labels)
        geometry[name] = {"Rtilt": np.eye(3).tolist(), "camera_height": 1.3}
    return _write_nyuv2_lists(root, camera, geometry)


def _write_nyuv2_lists(root, camera, geometry):
    (root / "geometry.json").write_text(json.dumps({"K": camera.matrix.tolist(), "frames": geometry}))
    for split in ("train", "val"):
        (root / f"{split}.txt").write_text("\n".join(geometry))
    return root


def write_furnished(root, frames=2):
    """As write_nyuv2, with a box in the room, which is annotated, and a camera that looks down."""
    camera, geometry, scene = Camera.centred(640, 480, 520), {}, Scene()
    for index in range(frames):
        name, pose = f"{index:04d}", Scene.pose(height=1.2, pitch=0.3 - 0.1 * index)
        scene.boxes = [[(2 + index / 2, -0.6, 0), (2.5 + index / 2, -0.1, 0.8)]]
        (x, y, _), (far_x, far_y, top) = scene.boxes[0]
        image, depth, labels, _ = scene.render(camera, pose)
        colours = np.uint8([[0, 0, 0], [40, 120, 180], [150, 60, 20], [30, 180, 30]])
        write_image(root / "rgb" / f"{name}.jpg", image // 4 + colours[labels])
        write_image(root / "depth" / f"{name}.png", np.rint(depth * 1000).astype(np.uint16))
        write_image(root / "label40" / f"{name}.png", labels)
        # SUN RGB-D's axes are right, forward and up.
        tilt = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]]) @ pose[:3, :3] @ [[1, 0, 0], [0, 0, -1], [0, 1, 0]]
        corners = [[-y, x], [-y, far_x], [-far_y, far_x], [-far_y, x]]
        boxes = [{"cls": "box", "corners_xy": corners, "z_min": -1.2, "z_max": top - 1.2}]
        geometry[name] = {"Rtilt": tilt.tolist(), "camera_height": 1.2, "boxes": boxes}
    return _write_nyuv2_lists(root, camera, geometry)


def bench(seat):
    """A mesh in glTF's axes, with a seat of that height and a back rest."""
    import trimesh

    parts = ([[-0.5, 0, -0.3], [0.5, seat, 0.3]], [[-0.5, seat, -0.3], [0.5, 1, -0.15]])
    return trimesh.util.concatenate([trimesh.creation.box(bounds=part) for part in parts])


def write_meshes(root, count):
    root.mkdir(exist_ok=True)
    for index in range(count):
        bench(0.3 + 0.05 * index).export(root / f"box_{index + 1}.{('obj', 'glb')[index % 2]}")
    return root


def write_bag(path, messages, storage="sqlite3", compression="none"):
    """`messages` are (topic, seconds, an RGB or depth image, JPEG bytes or a Camera)."""
    from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
    from rosbags.typesys import Stores, get_typestore

    store = get_typestore(Stores.ROS2_HUMBLE)

    def make(name, *fields):
        return store.types[name.replace("/", "/msg/")](*fields)

    writer = Writer(path, version=8, storage_plugin=StoragePlugin[storage.upper()])
    writer.set_compression(CompressionMode[compression.upper()], CompressionFormat.ZSTD)
    with writer:
        connections = {}
        for topic, seconds, content in messages:
            stamp = round(seconds * 1e9)
            header = make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(stamp, 10**9)), "camera")
            if isinstance(content, Camera):
                matrices = np.array(content.distortion), content.matrix.ravel(), np.eye(3).ravel(), np.zeros(12)
                region = make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
                size = content.height, content.width
                message = make("sensor_msgs/CameraInfo", header, *size, content.lens, *matrices, 0, 0, region)
            elif isinstance(content, bytes):
                message = make("sensor_msgs/CompressedImage", header, "jpeg", np.frombuffer(content, np.uint8))
            else:
                encoding = {"uint8": "rgb8", "uint16": "16UC1", "float32": "32FC1"}[content.dtype.name]
                data = np.frombuffer(content.tobytes(), np.uint8)
                message = make("sensor_msgs/Image", header, *content.shape[:2], encoding, 0, content[0].nbytes, data)
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
            writer.write(connections[topic], stamp, store.serialize_cdr(message, message.__msgtype__))
    return path


class ScriptedBackend(Backend):
    """Gives whatever `answer` makes of the network's input, so that a test knows the right result."""

    name = "scripted"

    def __init__(self, answer, **spec):
        shapes = {"input_shapes": [[288, 384], [256, 448], [384, 288]], "classes": ["wall", "floor", "box"]}
        self.answer, spec = answer, NetworkSpec(**{**shapes, "floor_class": "floor", **spec})
        super().__init__(SimpleNamespace(spec=spec, path=Path("scripted"), digest="", int8=False))

    @staticmethod
    def probe():
        return "a script"

    def _load(self, graph):
        shape = graph.arguments["shape"]

        def run(images):
            half, quarter = (shape[0] // 2, shape[1] // 2), (shape[0] // 4, shape[1] // 4)
            outputs = {
                "depth": np.full(half, 2, np.float32),
                "depth_error": np.full(half, 0.05, np.float32),
                "labels": np.ones(half, np.int32),
                "normals": np.tile(np.float32([0, 0, -1]), (*quarter, 1)),
                **self.answer(images[0]),
            }
            return {name: output[None] for name, output in outputs.items()}

        return run
