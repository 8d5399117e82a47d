"""ORB-SLAM3 on the virtual RGB-D camera. See docs/slam-and-navigation.md."""

import threading

from rclpy.node import Node
from std_srvs.srv import Empty

from psd_perception.errors import PsdError
from psd_perception.pipeline.settings import PipelineSettings
from psd_perception.ros.parameters import Parameters
from psd_perception.ros.process import run_node, steady_clock
from psd_perception.ros.receiver import serve_clock_in_thread
from psd_perception.ros.slam_input import RgbdFrame, SlamInput
from psd_perception.ros.slam_publisher import SlamPublisher
from psd_perception.ros.transforms import LiveTransforms
from psd_perception.slam.localiser import Layout, Localiser, SlamSettings, check_frames_are_free
from psd_perception.slam.tracker import State, Tracker

NO_FRAMES = "no frames are coming on rgbd/"
STALE_NS = 3 * 10**9
RESTART_NS = 10**9  # a frame this much older than the last is from a bag that loops, or a simulator that was reset
PATH_PERIOD_NS = 10**9
# The correction holds until the next, so it is dated ahead, as AMCL's is. Else every lookup would wait for a frame.
CORRECTION_PERIOD_SECONDS, CORRECTION_AHEAD_NS = 0.1, 200_000_000


class SlamNode:
    def __init__(self, node: Node) -> None:
        self._node, self._settings = node, Parameters(node, SlamSettings).current
        serve_clock_in_thread(node)
        self._tracker = self._open_tracker()
        self._input, self._transforms = SlamInput(node), LiveTransforms(node)
        self._publisher = SlamPublisher(node, self._settings.map_frame)
        self._localiser: Localiser | None = None
        self._status, self._points, self._restarts = NO_FRAMES, 0, 0
        self._image_ns = self._path_ns = self._finished_ns = 0  # the last is by the node's clock
        self._reset_asked, self._status_lock = threading.Event(), threading.RLock()
        node.create_service(Empty, "slam/reset", self._on_reset)
        node.create_timer(CORRECTION_PERIOD_SECONDS, self._repeat_correction)
        node.create_timer(1.0, self._diagnose, clock=steady_clock())

    def run(self) -> None:
        try:
            frame, mounting = self._input.take(), self._input.mounting()
            check_frames_are_free(self._transforms.chain(frame.frame_id), self._settings)
            while True:
                try:
                    self._track(frame, mounting)
                except PsdError as error:  # even if ORB-SLAM3 has crashed, the robot must not lose its scan
                    self._report(str(error), has_pose=False)
                frame = self._input.take()
        finally:
            self._tracker.close()

    def _open_tracker(self) -> Tracker:
        return Tracker(self._settings.vocabulary or None, live=True)

    def _track(self, frame: RgbdFrame, mounting: PipelineSettings) -> None:
        localiser = self._localiser_for(frame, mounting)
        self._image_ns = frame.stamp_ns
        fix = localiser.locate(frame.image, frame.depth, frame.camera, frame.stamp_ns)
        track, layout = fix.track, localiser.layout
        self._points, self._restarts = track.points, self._restarts + (track.state == State.RESTARTED)
        if track.pose is not None and not layout.has_wheels:
            self._publisher.correction(layout, localiser.map_from_odom, frame.stamp_ns)
        self._publisher.fix(layout, fix, frame.stamp_ns)
        is_news = self._status != track.state.value
        if track.pose is not None and (is_news or frame.stamp_ns - self._path_ns >= PATH_PERIOD_NS):
            self._path_ns = frame.stamp_ns
            self._publisher.path(self._tracker.keyframes() | {frame.stamp_ns: track.pose}, frame.stamp_ns)
        self._report(track.state.value, has_pose=track.pose is not None)

    def _localiser_for(self, frame: RgbdFrame, mounting: PipelineSettings) -> Localiser:
        layout = Layout.find(self._transforms.chain(frame.frame_id), self._settings, mounting.base_frame)
        if self._localiser and (cause := self._cause_to_restart(frame, self._localiser.layout, layout)):
            self._report(f"starting a new map, because {cause}", has_pose=False)
            self._reset_asked.clear()
            self._localiser, self._restarts = None, self._restarts + 1
            self._tracker.close()
            self._tracker = self._open_tracker()
        self._localiser = self._localiser or Localiser(self._tracker, layout, self._transforms, mounting)
        return self._localiser

    def _cause_to_restart(self, frame: RgbdFrame, before: Layout, now: Layout) -> str | None:
        causes = {
            "it was asked for": self._reset_asked.is_set(),
            "time has gone back": frame.stamp_ns < self._image_ns - RESTART_NS,
            "the camera has changed": self._tracker.camera not in (None, frame.camera) or before.camera != now.camera,
            # Wheels that fall silent are waited for, since their frame must not be given a rival.
            f"TF now reaches '{now.root}'": before != now and not before.has_wheels,
        }
        return next((cause for cause, holds in causes.items() if holds), None)

    def _on_reset(self, _: Empty.Request, response: Empty.Response) -> Empty.Response:
        self._reset_asked.set()
        return response

    def _repeat_correction(self) -> None:
        """The wheels carry the pose on between frames, and through a loss of track."""
        if (localiser := self._localiser) and localiser.layout.has_wheels:
            self._publisher.correction(localiser.layout, localiser.map_from_odom, self._now_ns() + CORRECTION_AHEAD_NS)

    def _report(self, status: str, has_pose: bool) -> None:
        with self._status_lock:
            self._publisher.tracking(has_pose)
            is_news = status.partition(":")[0] != self._status.partition(":")[0]  # TF's errors go on to name times
            if is_news and status == State.TRACKING.value:
                self._node.get_logger().info(status)
            elif is_news:
                self._node.get_logger().warning(status)
            self._status, self._finished_ns = status, self._now_ns()

    def _diagnose(self) -> None:
        with self._status_lock:
            if self._status == NO_FRAMES or abs(self._now_ns() - self._finished_ns) > STALE_NS:
                self._report(NO_FRAMES, has_pose=False)
        odom_frame = localiser.layout.odom if (localiser := self._localiser) else ""
        values = {"tracked_points": self._points, "restarts": self._restarts, "odom_frame": odom_frame}
        self._publisher.diagnostics(self._status, values)

    def _now_ns(self) -> int:
        return int(self._node.get_clock().now().nanoseconds)


def main() -> int:
    return run_node("slam", lambda node: SlamNode(node).run)
