"""OK means that fresh, usable results go out, and a camera that has frozen shows no free space."""

import itertools
import threading
import time
from functools import partial

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan, PointCloud2

from psd_perception.ros import health

MOUNTED = {"hfov_deg": 63, "camera_height": 1, "camera_pitch": 0.25}
RANDOM = np.random.default_rng(0)


def with_noise(image):
    return cv2.add(image, RANDOM.integers(0, 3, image.shape, np.uint8))


def free_beams(probe, send):
    return np.isposinf(probe.one_frame(["/scan"], send)[0].ranges).sum()


def wait_for_status(probe, level, text, send):
    """On a busy machine, a worse finding may pass first."""
    probe.wait_for(lambda: probe.diagnostic(text, send)[0].level == level)


@pytest.fixture(autouse=True)
def _scan_subscriber(probe):
    probe.listen("/scan", LaserScan)


@pytest.mark.parametrize("buffers", [1, 3])
def test_a_frozen_camera_frees_no_beam_until_it_thaws(probe, start_node, room, buffers):
    send, ring = probe.camera(), itertools.cycle([with_noise(room.image) for _ in range(buffers)])

    def live():
        send(with_noise(room.image))

    def frozen():
        send(next(ring))

    probe.node.create_publisher(Clock, "/clock", 1)  # somebody else's simulator
    start_node(room.backend, frozen_timeout=0.3, **MOUNTED)
    wait_for_status(probe, DiagnosticStatus.OK, "running", live)
    assert free_beams(probe, live) > 30
    wait_for_status(probe, DiagnosticStatus.WARN, "the camera is frozen", frozen)
    assert np.isnan(probe.one_frame(["/scan"], frozen)[0].ranges).all()
    probe.diagnostic("running", live)
    assert free_beams(probe, live) > 30


@pytest.mark.parametrize("use_sim_time", [True, False])
def test_a_simulator_may_stand_still(probe, start_node, room, use_sim_time):
    send, stamps = probe.camera(), itertools.count(10**9, 10**8)
    if not use_sim_time:
        probe.node.create_publisher(Clock, "/clock", 1)
    start_node(room.backend, frozen_timeout=0.01, use_sim_time=use_sim_time, **MOUNTED)
    probe.wait_for(lambda: len(probe.received["/scan"]) > 3, lambda: send(room.image, next(stamps)))
    assert np.isposinf(probe.received["/scan"][-1].ranges).sum() > 30


def test_a_backend_that_hangs_is_an_error_until_it_returns(probe, start_node, room, monkeypatch):
    send, released = partial(probe.camera(), room.image), threading.Event()
    start_node(room.backend, **MOUNTED)
    probe.diagnostic("running", send)
    room.meanwhile = released.wait
    try:
        with monkeypatch.context() as impatient:
            impatient.setattr(health, "STALE_SECONDS", 0.3)
            wait_for_status(probe, DiagnosticStatus.WARN, "results are not fresh: the newest", send)
            impatient.setattr(health, "HUNG_SECONDS", 0.3)
            wait_for_status(probe, DiagnosticStatus.ERROR, "inference has hung", send)
    finally:
        released.set()
    probe.diagnostic("running", send)


def test_results_that_come_seldom_are_not_ok_even_while_new(probe, start_node, room, monkeypatch):
    monkeypatch.setattr(health, "STALE_SECONDS", 0.4)
    start_node(room.backend, max_rate=2, **MOUNTED)
    wait_for_status(probe, DiagnosticStatus.WARN, "old when the next replaces it", partial(probe.camera(), room.image))


@pytest.mark.parametrize(
    ("parameters", "frame_id", "delay", "cause"),
    [
        ({"max_rate": 0.1}, "lens", 0, "max_rate allows only one in 10.0 s"),
        ({}, "lens", 30, "s behind this node's clock"),
        ({}, "", 0, "frame_id is empty"),
        ({"max_depth_error": 0.001}, "lens", 0, "scan is of little use: 100% of it is unknown"),
        ({"max_depth_error": 0.001}, "lens", 0, "points is of little use: 100% of it is unknown"),
    ],
)
def test_results_that_are_of_no_use_are_a_warning(probe, start_node, room, parameters, frame_id, delay, cause):
    send = probe.camera(frame_id=frame_id)
    probe.listen("/points", PointCloud2)
    start_node(room.backend, **MOUNTED, **parameters)
    wait_for_status(probe, DiagnosticStatus.WARN, cause, lambda: send(room.image, time.time_ns() - delay * 10**9))


def test_a_pitched_frame_that_is_not_optical_gives_no_scan(probe, start_node, room):
    base_from_link = np.eye(4)
    base_from_link[:3, :3], base_from_link[2, 3] = cv2.Rodrigues(np.array([0, 0.7, 0]))[0], 1
    probe.publish_static("base", "lens", base_from_link)
    start_node(room.backend, hfov_deg=63, base_frame="base")
    wait_for_status(probe, DiagnosticStatus.WARN, "not an optical frame", partial(probe.camera(), room.image))
    assert not probe.received["/scan"]
