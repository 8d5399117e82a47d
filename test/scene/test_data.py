import json
from dataclasses import replace

import numpy as np
import pytest
import trimesh

from psd_perception.datasets.nyuv2 import Nyuv2Folder
from psd_perception.datasets.renders import NYU40
from psd_perception.datasets.shapes.opening import open_shape_set
from psd_perception.errors import PsdError
from psd_perception.evaluation.scenes import BoxScores, Precision
from psd_perception.evaluation.shapes import chamfer, mean_shape
from psd_perception.geometry.boxes import Box
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.mesh import Mesh, sphere
from psd_perception.training.recipe import recipe_values
from psd_perception.training.scene.rooms import room_examples
from support import ROOT, bench, write_furnished, write_image, write_meshes


def test_every_fifth_mesh_is_kept_out_of_training(recipe, tmp_path, caplog):
    (write_meshes(tmp_path, 6) / "lamp.obj").write_text("")
    trained, tested = (open_shape_set(tmp_path, split, recipe.scene) for split in ("train", "val"))
    assert (len(trained.kinds), len(tested.kinds)) == (5, 1)
    assert "left out lamp.obj" in caplog.text
    vertices = tested.mesh(0).vertices
    assert vertices[vertices[:, 2] > 0.49, 0].max() < 0  # the back rest is behind
    (tmp_path / "box_0.OBJ").write_text("not a mesh")
    with pytest.raises(PsdError, match=r"box_0\.OBJ"):
        open_shape_set(tmp_path, "train", recipe.scene)


def test_pix3d_from_its_official_layout(recipe, tmp_path):
    camera, model = Camera.centred(160, 120, 175), bench(0.3)
    model.apply_transform(trimesh.transformations.rotation_matrix(np.pi, [0, 1, 0]))  # Pix3D's face -z
    turn, shift = trimesh.transformations.rotation_matrix(0.5, [0, 1, 0])[:3, :3], [0.4, 0.2, 3]
    depth, faces = Mesh((model.vertices @ turn.T + shift) * [-1, -1, 1], model.faces).draw(camera)
    write_image(tmp_path / "mask/box/1.png", 255 * (faces >= 0).astype(np.uint8))
    write_image(tmp_path / "img/box/1.jpg", np.zeros((120, 160, 3), np.uint8))
    model.export(tmp_path / "model.obj")
    entry = {"img": "img/box/1.jpg", "mask": "mask/box/1.png", "model": "model.obj", "focal_length": 35}
    entry |= {"rot_mat": turn.tolist(), "trans_mat": shift}
    (tmp_path / "pix3d.json").write_text(json.dumps([entry | {"category": name} for name in ("box", "tool")]))
    shapes = open_shape_set(tmp_path, "train", recipe.scene)
    view = shapes.view(0, np.random.default_rng(0))
    assert (shapes.kinds, view.camera) == (["box"], camera)
    assert np.argwhere(view.mask).mean(0)[1] < 80  # its x is to the left
    assert np.isclose(view.mesh.moved(view.camera_from_unit).draw(camera)[0], depth, equal_nan=True).mean() > 0.995
    assert view.mesh.vertices[view.mesh.vertices[:, 2] > 0.49, 0].max() < 0
    (tmp_path / "pix3d.json").write_text("[{}]")
    with pytest.raises(PsdError, match="not Pix3D's list"):
        open_shape_set(tmp_path, "train", recipe.scene)


def test_annotated_boxes_are_levelled(tmp_path):
    ((name, box),) = Nyuv2Folder(write_furnished(tmp_path), "val").annotations(0).objects
    assert name == "box"
    assert box.iou(Box.spanning(np.array([2, -0.6, -1.2]), np.array([2.5, -0.1, -0.4]), 0)) > 0.99


def test_true_boxes_follow_a_mirrored_or_moved_view(recipe, pipeline, tmp_path, monkeypatch):
    kept = []
    monkeypatch.setattr(
        "psd_perception.training.scene.rooms._grouped_objects",
        lambda view: kept.append((view.truth, view.objects[0][1])),
    )
    frames = Nyuv2Folder(write_furnished(tmp_path), "train")
    list(room_examples(pipeline, frames, 0, recipe.scene, 12, np.random.default_rng(0)))
    assert {np.sign(box.centre[1]) for _, box in kept} == {-1, 1}
    inside = [np.abs(box.in_unit(truth.points[truth.labelled(("box",))])).max(1) < 0.6 for truth, box in kept]
    assert np.concatenate(inside).mean() > 0.9


def test_average_precision():
    here, there, nowhere = (Box(np.array([x, 0, 0]), np.ones(3), 0) for x in (0, 5, 9))
    precision = Precision()
    found = [(0.9, "bed", here), (0.8, "bed", here), (0.7, "bed", there), (0.6, "sofa", there), (0.5, "bed", nowhere)]
    precision.add(found, [("bed", here), ("bed", there), ("chair", here)])
    assert precision.by_kind() == pytest.approx({"bed": 100 * (1 + 2 / 3) / 2, "chair": 0})


def test_an_object_that_is_hardly_seen_is_neither_missed_nor_a_false_find():
    here, there = (Box(np.array([x, 0, 0]), np.ones(3), 0) for x in (0, 5))
    for found in ([(0.9, "bed", there), (0.8, "bed", here)], [(0.8, "bed", here)]):
        precision = Precision()
        assert len(precision.add(found, [("bed", here)], optional=[("bed", there)])) == 1
        assert precision.by_kind() == {"bed": 100}


def test_fronts_count_for_found_seats_and_beds_and_low_frames_on_their_own():
    box, scores = Box(np.zeros(3), np.ones(3), 3.0), BoxScores()
    for kind, yaw, low in (("chair", -3.0, True), ("sofa", 2.3, False), ("table", 0.0, False)):
        scores.add({"": [(1.0, kind, replace(box, yaw=yaw))]}, [(kind, box)], [], low, fronted=True)
    scores.add({"": []}, [("bed", box)], [], low=True, fronted=True)
    assert scores.figures() == {"box_map": 75, "box_map_low": 50, "fronts": 50}


def test_renders_number_their_labels_as_the_recipes_do():
    assert tuple(recipe_values(str(ROOT / "config/recipes/nyu40.yaml"))["network"]["classes"]) == NYU40


def test_the_mean_shape_lies_between_the_shapes():
    small, large = (size * sphere(3).sample(3000, np.random.default_rng(0)) for size in (0.6, 1))
    assert chamfer(small, large) == pytest.approx(2 * 0.2**2, rel=0.03)
    assert np.linalg.norm(mean_shape([small, large]), axis=1).mean() == pytest.approx(0.4, abs=0.02)
