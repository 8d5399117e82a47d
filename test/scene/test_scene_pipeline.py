from dataclasses import replace

import numpy as np
import pytest

from psd_perception.data.frame import Frame
from psd_perception.errors import PsdError
from psd_perception.geometry.boxes import Box
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.floor import Floor
from psd_perception.geometry.tilt import angles_from_up
from psd_perception.pipeline.scene.scene import Scene, SceneObject
from psd_perception.pipeline.scene.scene_pipeline import ScenePipeline
from psd_perception.pipeline.scene.tracking import ObjectTracker
from psd_perception.pipeline.settings import PipelineSettings
from support import Scene as Room
from support import texture


def test_a_scene_is_one_call(tiny_model, untrained):
    scenes = ScenePipeline.open(tiny_model, untrained, "cpu", camera_height=1.2)
    frame = Frame(texture(120, 160), Camera.centred(160, 120, 130))
    assert scenes.perceive(frame).floor.camera_height == 1.2
    assert scenes.run(frame).room.size.min() > 0
    with pytest.raises(PsdError, match="needs the camera's intrinsics"):
        scenes.run(Frame(frame.image))


def test_the_scene_goes_by_the_tilt_that_the_pipeline_has_found(reconstructor, look):
    found = look([[(2, 0.2, 0), (2.5, 0.8, 0.7)]], Room.pose(height=1.2, pitch=0.3))
    found = replace(found, frame=replace(found.frame, floor=None), settings=PipelineSettings(camera_height=1.2))
    assert angles_from_up(reconstructor.run(found, []).up)[0] == pytest.approx(0.3, abs=0.02)
    found = replace(found, seen_floor=Floor.from_mounting(1.2, 0.25))
    assert angles_from_up(reconstructor.run(found, []).up)[0] == pytest.approx(0.25)


def test_chairs_in_a_row_keep_their_ids_when_all_shift():
    """The nearest pair first would give the first chair the second one's id, and leave the second with none."""
    tracker = ObjectTracker()

    def ids(seconds, *lefts):
        boxes = [Box(np.array([2, left, 0.0]), np.full(3, 0.4), 0.0) for left in lefts]
        scene = Scene(np.array([0, -1.0, 0]), boxes[0], tuple(SceneObject(0, "chair", 1, 1, x, None) for x in boxes))
        return [each.id for each in tracker.identify(scene, seconds * 10**9).objects]

    assert ids(1, 0, 0.6) == ids(2, 0.4, 1.0) == [1, 2]
