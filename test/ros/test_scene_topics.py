"""The shipped scene model in the node."""

import time

import numpy as np
import pytest
from geometry_msgs.msg import Point
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image
from shape_msgs.msg import Mesh, MeshTriangle
from vision_msgs.msg import Detection2D, Detection2DArray, Detection3DArray, ObjectHypothesisWithPose
from visualization_msgs.msg import Marker, MarkerArray

from psd_perception.geometry.mesh import sphere
from psd_perception.msg import Scene as SceneMessage
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.pipeline.scene.reconstructor import Reconstructor
from psd_perception.ros.messages import ros_messages
from support import MOTORCYCLE, Scene, photograph, write_calibration


def test_a_mesh_arrives_as_if_rclpy_had_built_it():
    ball, messages = sphere(1), ros_messages(1, "lens")
    built = Mesh(triangles=messages.triangles(np.asfortranarray(ball.faces)), vertices=messages.points(ball.vertices))
    expected = Mesh(
        triangles=[MeshTriangle(vertex_indices=face) for face in ball.faces.tolist()],
        vertices=[Point(x=x, y=y, z=z) for x, y, z in ball.vertices.tolist()],
    )
    assert deserialize_message(serialize_message(built), Mesh) == expected
    assert repr(built) == repr(expected)


def motorcycle_as_a_couch(header):
    detection = Detection2D(results=[ObjectHypothesisWithPose()])
    detection.results[0].hypothesis.class_id, detection.results[0].hypothesis.score = "couch", 0.75
    box = detection.bbox
    box.center.position.x, box.center.position.y, box.size_x, box.size_y = 400.0, 270.0, 560.0, 350.0
    return Detection2DArray(header=header, detections=[detection])


def test_a_detectors_objects_come_in_a_fixed_frame_and_keep_their_ids(probe, start_node, tmp_path):
    images, image = probe.node.create_publisher(Image, "/camera/image_raw", 1), photograph()[0]
    detections = probe.node.create_publisher(Detection2DArray, "/found", 1)

    def send(detected=True):
        images.publish(message := ros_messages(time.time_ns(), "lens").image(image, "rgb8"))
        if detected:
            detections.publish(motorcycle_as_a_couch(message.header))

    for topic, kind in (
        ("/scene", SceneMessage),
        ("/scene/detections", Detection3DArray),
        ("/scene/markers", MarkerArray),
    ):
        probe.listen(topic, kind)
    settings = {"calibration": write_calibration(tmp_path / "camera.yaml", MOTORCYCLE), "camera_height": 1.08}
    settings |= {"scene": True, "scene_rate": 5, "scene_frame": "map", "scene_detections_topic": "/found"}
    backend = Pipeline.open("standard", "cpu", features=True).backend
    start_node(backend, reconstructor=Reconstructor.open(backend), **settings)
    probe.diagnostic("the scene is withheld: nothing from the time of the image on /found", lambda: send(False))
    probe.diagnostic("the scene is withheld: no TF from 'lens' to 'map'", send)
    assert not probe.received["/scene"]
    probe.publish_static("map", "lens", Scene.pose(x=10, height=1.08, pitch=0.26))
    earlier, _ = probe.one_frame(["/scene", "/scene/detections"], send)
    scene, boxes = probe.one_frame(["/scene", "/scene/detections"], send)
    markers = probe.wait_for(lambda: probe.received["/scene/markers"], send)[-1].markers

    (sofa,), (box,) = scene.objects, boxes.detections
    assert (scene.header.frame_id, sofa.label, sofa.score, sofa.id) == ("map", 6, 0.75, earlier.objects[0].id)
    assert (box.id, box.results[0].hypothesis.class_id, box.bbox.center) == (str(sofa.id), "sofa", sofa.pose)
    # It stands on the floor, about 2.5 m ahead.
    assert sofa.pose.position.x == pytest.approx(12.7, abs=0.8)
    assert sofa.pose.position.z - sofa.size.z / 2 == pytest.approx(0, abs=0.3)
    assert scene.camera_pitch == pytest.approx(0.26, abs=0.1)
    assert max(max(face.vertex_indices) for face in sofa.mesh.triangles) == len(sofa.mesh.vertices) - 1
    assert [each.action for each in markers] == [Marker.DELETEALL] + [Marker.ADD] * 4
    assert [each.type for each in markers[1:]] == [Marker.LINE_LIST] * 2 + [
        Marker.TEXT_VIEW_FACING,
        Marker.TRIANGLE_LIST,
    ]
