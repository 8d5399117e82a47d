"""The detector's whole path, on rooms that are written in the format of `psd render`."""

import json
from dataclasses import asdict

import numpy as np
import pytest
import torch
import trimesh
import yaml

from psd_perception.cli.main import main
from psd_perception.data.frame import Frame
from psd_perception.datasets.renders import Renders, encode_normals
from psd_perception.errors import PsdError
from psd_perception.evaluation.scenes import evaluate_scenes
from psd_perception.geometry.boxes import Box
from psd_perception.geometry.camera import Camera
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.pipeline.scene.detection import Rectangle
from psd_perception.pipeline.scene.reconstructor import Reconstructor
from psd_perception.training.recipe import recipe_values
from psd_perception.training.scene.examples import make_examples
from psd_perception.training.scene.recipe import scene_recipe
from psd_perception.training.scene.tables import Tables, rows
from support import TINY_SCENE, Scene, bench, write_image

CAMERA = Camera.centred(192, 128, 156)
COLOURS = np.uint8([[0, 0, 0], [40, 120, 180], [150, 60, 20], [30, 180, 30]])  # as `learned_model` knows them
# Two that touch, and together are no longer than one may be, and a third behind the camera.
BOXES = [[(1.6, -0.4, 0), (2.1, 0, 0.8)], [(1.6, 0, 0), (2.1, 0.4, 0.8)], [(-0.9, 1, 0), (-0.5, 1.4, 0.8)]]
POSES = [Scene.pose(height=0.3, pitch=0.0), Scene.pose(x=0.2, height=1.1, pitch=0.35, yaw=0.1)]


def write_renders(root):
    room, frames = Scene(wall=3.5), {}
    room.boxes = BOXES
    for number, pose in enumerate(POSES):
        image, depth, labels, normals = room.render(CAMERA, pose)
        lefts = (CAMERA.points(depth) @ pose[:3, :3].T + pose[:3, 3])[..., 1]
        maps = {"depth": np.uint16(1000 * depth), "labels": labels, "normals": encode_normals(normals)}
        name = f"00000-{number:02d}"
        for kind, values in (maps | {"instances": np.uint16((labels == 3) * (1 + (lefts > 0)))}).items():
            write_image(root / kind / f"{name}.png", values)
        write_image(root / "rgb" / f"{name}.jpg", image // 4 + COLOURS[labels])
        frames[name] = {"camera": asdict(CAMERA), "place_from_camera": pose.tolist(), "room": 0}
    objects = []
    for folder in ("meshes", "places"):
        (root / folder).mkdir()
    for number, corners in enumerate(BOXES):
        shape = bench(0.3 + 0.4 * number / 2)
        trimesh.Trimesh(shape.vertices[:, [2, 0, 1]], shape.faces).export(root / f"meshes/{number}.ply")
        box = Box.spanning(*np.array(corners), 0).turned(2)
        objects.append({"label": "box", "box": box.as_array().tolist(), "mesh": f"meshes/{number}.ply"})
    place = {"frames": frames, "rooms": [{"box": Box.spanning(*room.room, 0).as_array().tolist()}], "objects": objects}
    (root / "places/00000.json").write_text(json.dumps(place))
    (root / "render.json").write_text(json.dumps({"format_version": 1, "split": "train"}))
    return root


@pytest.fixture(scope="module")
def renders(tmp_path_factory):
    return write_renders(tmp_path_factory.mktemp("renders"))


@pytest.fixture(scope="module")
def recipe_file(learned_model, tmp_path_factory):
    schedule = {"steps": 150, "frames": 4, "shapes": 1, "learning_rate": 0.001, "joint_from": 0.95}
    values = {"model": str(learned_model), "scene": TINY_SCENE | {"detector": True}, "schedule": schedule}
    path = tmp_path_factory.mktemp("recipe") / "scene.yaml"
    path.write_text(yaml.safe_dump(values))
    return path


@pytest.fixture(scope="module")
def learned(learned_model, recipe_file, renders):
    out = recipe_file.parent / "run"
    assert main(["train", str(recipe_file), "--data", str(renders), "--out", str(out)]) == 0
    pipeline = Pipeline.open(learned_model, "cpu", features=True)
    return pipeline, Reconstructor.open(pipeline.backend, out / "model.safetensors")


def test_a_render_gives_its_whole_room_and_the_objects_in_view_in_the_level_frame(renders):
    known = Renders(renders, "val").annotations(0)
    np.testing.assert_allclose(known.room.limits, [[-1, -3, -0.3], [3.5, 3, 2.7]], atol=1e-6)
    np.testing.assert_allclose([box.centre for _, box in known.objects], [[1.85, y, 0.1] for y in (-0.2, 0.2)])
    assert [mesh.name for mesh in known.meshes] == ["0.ply", "1.ply"]


def test_the_networks_learn_what_geometry_cannot_tell(learned, renders, monkeypatch):
    """Where one of two things ends, which way they face, and how large the room is."""
    monkeypatch.setattr("psd_perception.evaluation.scenes.FRONTED_KINDS", ("box",))
    figures = evaluate_scenes(*learned, Renders(renders, "val")).figures
    assert figures["box_map"] == figures["box_map_low"] == figures["fronts"] == 100
    assert figures["box_map_geometry"] <= 50
    assert figures["layout_iou"] > 75 > figures["layout_iou_geometry"]
    assert 0 < figures["chamfer"] < 0.05
    assert figures["chamfer_mean_shape"] > 0.005  # it is of the other shape


def test_a_users_detector_chooses_among_the_learned_boxes(learned, renders):
    (pipeline, reconstructor), sample = learned, Renders(renders, "val").for_scoring(0)
    found = pipeline.infer(Frame(sample.image, sample.camera))
    left = max(reconstructor.run(found).objects, key=lambda each: each.box.centre[1])
    (chosen,) = reconstructor.run(found, [Rectangle("wooden crate", (76, 54), (39, 78), 0.6)]).objects
    assert (chosen.score, chosen.box.iou(left.box)) == (0.6, pytest.approx(1, abs=1e-3))
    assert reconstructor.run(found, []).objects == ()


def test_examples_are_made_once_and_only_for_their_own_recipe(recipe_file, renders, tmp_path):
    recipe, sources = scene_recipe(recipe_values(str(recipe_file)), "recipe"), [Renders(renders, "train")]
    make_examples(recipe, sources, tmp_path / "here")
    make_examples(recipe, sources, tmp_path / "by_workers", workers=1)
    here, by_workers = (Tables.read(tmp_path / name, torch.device("cpu")) for name in ("here", "by_workers"))
    assert here.rooms["objects"].tolist() == [2, 2]
    both = (rows(each.rooms, torch.arange(2)) for each in (here, by_workers))
    torch.testing.assert_close(*both, atol=0.2, rtol=0.1)

    written = {path: path.stat().st_mtime_ns for path in (tmp_path / "here").glob("*.examples")}
    make_examples(recipe, sources, tmp_path / "here")
    assert written == {path: path.stat().st_mtime_ns for path in written}
    other = recipe.model_copy(update={"scene": recipe.scene.model_copy(update={"detector": False})})
    with pytest.raises(PsdError, match="holds examples of another"):
        make_examples(other, sources, tmp_path / "here")


def test_examples_that_were_cut_short_or_of_another_seed_are_not_used_silently(recipe_file, renders, tmp_path):
    recipe, sources = scene_recipe(recipe_values(str(recipe_file)), "recipe"), [Renders(renders, "train")]

    def make(folder, **changes):
        changed = recipe.model_copy(update={"schedule": recipe.schedule.model_copy(update=changes)})
        make_examples(changed, sources, tmp_path / folder)

    make("cut", example_minutes=1e-12)
    make("cut", example_minutes=1e-12)
    for minutes in (5, None):
        with pytest.raises(PsdError, match="only the examples that were made in 1e-12 minutes"):
            make("cut", example_minutes=minutes)
    make("whole", example_minutes=60)
    make("whole", example_minutes=None)  # the limit had left nothing out
    with pytest.raises(PsdError, match="another model or seed"):
        make("whole", seed=1)
