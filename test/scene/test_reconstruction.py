import io
import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import trimesh

from psd_perception.errors import PsdError
from psd_perception.geometry.boxes import Box
from psd_perception.outputs.scene_files import scene_files
from psd_perception.pipeline.scene.detection import Rectangle
from psd_perception.pipeline.scene.reconstructor import Reconstructor
from psd_perception.pipeline.scene.tracking import ObjectTracker
from psd_perception.pipeline.settings import PipelineSettings
from support import Scene

POSE = Scene.pose(height=1.2, pitch=0.3, yaw=0.15)
APART = [[(2.2, 0.7, 0), (2.7, 1.2, 0.8)], [(3, -0.8, 0), (3.5, -0.3, 0.8)]]
TOUCHING = [[(2.5, y, 0), (3, y + 0.55, 0.8)] for y in (-0.5, 0.05, 0.6)]


def in_world(scene, pose=POSE):
    boxes = [each.box.moved(pose @ scene.camera_from_level) for each in scene.objects]
    return sorted(boxes, key=lambda box: -box.centre[1])


def truth(boxes):
    return sorted((Box.spanning(*np.array(box), 0) for box in boxes), key=lambda box: -box.centre[1])


@pytest.mark.parametrize("boxes", [APART, TOUCHING])
def test_each_object_is_found_where_it_stands(reconstructor, look, boxes):
    scene = reconstructor.run(look(boxes, POSE))
    assert [found.iou(true) > 0.6 for found, true in zip(in_world(scene), truth(boxes), strict=True)] == [True] * len(
        boxes
    )
    room = scene.room.moved(POSE @ scene.camera_from_level).facing_nearest(0)
    np.testing.assert_allclose([room.yaw, room.limits[0, 2], room.limits[1, 0]], [0, 0, 5], atol=0.03)
    for each in scene.objects:
        assert each.box.limits[0, 2] == pytest.approx(scene.room.limits[0, 2])
        assert np.abs(scene.room.in_unit(each.box.corners)).max() < 0.501
        assert (np.abs(each.mesh.vertices) <= each.box.size / 2 + 1e-6).all()


@pytest.mark.parametrize("roll", [0.0, -0.4, 1.3])
def test_the_tilt_is_found(reconstructor, look, roll):
    pose = POSE.copy()
    pose[:3, :3] = pose[:3, :3] @ cv2.Rodrigues(np.array([0, 0, roll]))[0]
    np.testing.assert_allclose(reconstructor.run(look(APART, pose)).tilt, (0.3, roll), atol=0.01)


def test_straight_edges_correct_normals_that_lean(reconstructor, look):
    found, lean = look(APART, POSE), cv2.Rodrigues(np.array([0, 0, 0.06], np.float32))[0]
    leaning = replace(found, estimate=replace(found.estimate, normals=found.estimate.normals @ lean))
    assert abs(reconstructor.run(leaning).tilt[1]) < 0.02
    assert abs(reconstructor.run(replace(leaning, network_input=0 * found.network_input)).tilt[1]) > 0.05


def test_a_known_floor_replaces_the_estimate(reconstructor, look):
    for pitch, expected in ((0.27, 0.27), (0, 0.3)):  # a pitch of zero is one that was not given
        mounted = replace(look(APART, POSE), settings=PipelineSettings(camera_height=1.25, camera_pitch=pitch))
        scene = reconstructor.run(mounted)
        assert (*scene.tilt, scene.room.limits[0, 2]) == pytest.approx((expected, 0, -1.25), abs=0.01)


def test_an_empty_room_and_a_detector_that_finds_nothing_give_a_room(reconstructor, look):
    for found, rectangles in ((look([], POSE), None), (look(APART, POSE), [])):
        scene = reconstructor.run(found, rectangles=rectangles)
        assert scene.objects == ()
        assert scene.room.size.min() > 2
        assert json.loads(scene_files(scene, found)[".json"])["objects"] == []


def test_a_detector_chooses_the_objects_whatever_the_labels_say(reconstructor, look):
    found = look(APART, POSE)
    left, top, width, height = 2 * np.array(cv2.boundingRect((found.estimate.labels[:, :96] == 3).view(np.uint8)))
    place = (left + width / 2, top + height / 2), (width, height)
    labels = np.where(found.estimate.labels == 3, 9, found.estimate.labels).astype(np.uint8)
    found = replace(found, estimate=replace(found.estimate, labels=labels))
    rectangles = [
        Rectangle("Wooden_Crate", *place, 0.7),
        Rectangle("person", *place),
        Rectangle("box", (-99, 0), (9, 9)),
    ]
    scene = reconstructor.run(found, rectangles=rectangles)
    assert [(each.name, each.label, each.score) for each in scene.objects] == [("box", 3, 0.7)]
    assert in_world(scene)[0].iou(truth(APART)[0]) > 0.6


@pytest.mark.parametrize(("count", "kept"), [(50, 50), (90, 64)])
def test_many_detections_give_a_valid_scene(reconstructor, look, count, kept):
    rectangles = [
        Rectangle("box", (20 + 38 * (i % 10), 20 + 30 * (i // 10)), (36, 28), 1 - i / 100) for i in range(count)
    ]
    scene = reconstructor.run(look([], Scene.pose(x=2.5)), rectangles=rectangles)
    assert [each.id for each in scene.objects] == list(range(1, kept + 1))
    assert all(np.isfinite(each.box.corners).all() and len(each.mesh.faces) for each in scene.objects)


def test_a_covered_lens_gives_no_scene(reconstructor, look):
    with pytest.raises(PsdError, match="the scene is unknown: the image is black"):
        reconstructor.run(replace(look([], POSE), warning="the image is black"))


def test_another_encoder_is_refused_by_name(pipeline):
    with pytest.raises(PsdError, match=r"encoder and classes of 'standard'.*tiny\.safetensors has others"):
        Reconstructor.open(pipeline.backend)


def test_ids_follow_the_objects_and_are_not_used_again(reconstructor, look):
    tracker = ObjectTracker()

    def ids(boxes, seconds, pose=POSE):
        scene = reconstructor.run(look(boxes, pose), meshes=False)
        to_world = pose @ scene.camera_from_level
        scene = tracker.identify(scene, round(seconds * 1e9), to_world)
        return [each.id for each in sorted(scene.objects, key=lambda each: -each.box.moved(to_world).centre[1])]

    left, right = ids(APART, 1)
    assert ids(APART[1:], 2) == [right]
    assert ids(APART, 60, Scene.pose(x=-0.8, y=-0.9, height=1.2, yaw=0.4)) == [left, right]
    assert ids([[(4, 2, 0), (4.5, 2.5, 0.8)]], 61) == [3]
    assert sorted(ids(APART, 0.5)) == [4, 5]  # time has jumped back


def test_the_files_hold_the_same_scene(reconstructor, look):
    found = look(APART, POSE)
    scene = reconstructor.run(found)
    files = scene_files(scene, found)
    first, glb = json.loads(files[".json"])["objects"][0], trimesh.load(io.BytesIO(files[".glb"]), "glb")
    assert sorted(glb.geometry) == ["box 1", "box 2", "room"]
    ahead, left, up = first["centre"]
    np.testing.assert_allclose(glb.graph["box 1"][0][:3, 3], [-left, up, -ahead], atol=1e-3)
    picture = cv2.imdecode(np.frombuffer(files[".png"], np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
    assert 0.005 < (picture != found.image).any(-1).mean() < 0.2
