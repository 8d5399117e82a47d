"""The nodes' parameters. docs/topics-and-parameters.md has a line for each."""

import re
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator, model_validator

from psd_perception.data.calibration import Calibration, Intrinsics
from psd_perception.data.messages.topics import COMPRESSED_SUFFIX, camera_info_beside
from psd_perception.pipeline.settings import PipelineSettings
from psd_perception.runtime.checkpoint import DEFAULT_MODEL
from psd_perception.runtime.selection import BackendChoice, Precision
from psd_perception.settings import Settings


def _named_topics(text: str) -> dict[str, str]:
    topics = {}
    for entry in filter(None, map(str.strip, text.split(","))):
        if not (match := re.fullmatch(r"([A-Za-z]\w*)\s*=\s*(\S+)", entry, re.ASCII)) or match[1] in topics:
            raise ValueError(f"'{entry}' is not NAME=TOPIC with a name of its own, such as rear=/rear/image_raw")
        topics[match[1]] = match[2]
    return topics


class CameraSettings(Settings):
    """What both nodes need to know about the camera."""

    image_topic: str = Field("/camera/image_raw", min_length=1, description="The camera's images.")
    camera_info_topic: str = Field("", description="The camera's CameraInfo. Empty: camera_info beside the images.")
    calibration: str = Field("", description="A ROS calibration file, used in place of any CameraInfo.")
    hfov_deg: float = Field(
        0.0, ge=0, lt=180, description="The horizontal field of view, used in place of any CameraInfo. 0: not given."
    )
    image_kind: Literal["auto", "raw", "rectified"] = Field(
        "auto", description="raw (described by K and D), rectified (by P), or auto: rectified if the topic is named so."
    )
    frame_id: str = Field("", description="The optical frame to put on the outputs. Empty: the image's own.")

    @property
    def info_topic(self) -> str:
        return self.camera_info_topic or camera_info_beside(self.image_topic)

    def intrinsics(self) -> Intrinsics:
        calibration = Calibration.read(Path(self.calibration).expanduser()) if self.calibration else None
        rectified = None if self.image_kind == "auto" else self.image_kind == "rectified"
        return Intrinsics(calibration, self.hfov_deg or None, rectified)


class PerceptionSettings(PipelineSettings, CameraSettings):
    compressed: bool = Field(False, description="Read CompressedImage from the image topic's /compressed.")
    model: str = Field(DEFAULT_MODEL, description="A shipped model's name, or a model file.")
    backend: BackendChoice = Field(
        "auto", description="auto, tensorrt, cuda, compiled or cpu. A named one never falls back."
    )
    precision: Precision = Field("auto", description="The encoder's: int8, float, or auto: int8 on a suitable CPU.")
    autostart: bool = Field(True, description="Configure and activate the node without a lifecycle manager.")
    more_cameras: str = Field("", description="NAME=TOPIC,... Further cameras that share the model, each under NAME/.")
    max_rate: float = Field(0.0, ge=0, description="The most frames to process in a second. 0: no limit.")
    frozen_timeout: float = Field(
        1.0,
        ge=0,
        description="A picture that repeats, bit for bit, for this many seconds is a frozen camera. 0: never.",
    )
    range_scan_topic: str = Field("", description="A LaserScan of true ranges, to correct the depth's scale from.")
    range_cloud_topic: str = Field("", description="A PointCloud2 of true points, such as landmarks, for the same.")
    odom_frame: str = Field("", description="The odometry's TF frame, such as odom, to correct the scale by driving.")
    odom_topic: str = Field("", description="A topic of nav_msgs/Odometry, for the same, in place of odom_frame.")
    scene: bool = Field(False, description="Also publish the room and its furniture in 3D.")
    scene_model: str = Field("", description="A scene model's file. Empty: the shipped one, which is for standard.")
    scene_rate: float = Field(1.0, gt=0, description="The most scenes to publish in a second.")
    scene_frame: str = Field("", description="A fixed TF frame to give the scene in. Empty: the optical frame.")
    scene_detections_topic: str = Field("", description="A Detection2DArray to take objects from. Empty: the labels.")

    @field_validator("more_cameras")
    @classmethod
    def _check_more_cameras(cls, text: str) -> str:
        _named_topics(text)
        return text

    @model_validator(mode="after")
    def _check_odometry(self) -> "PerceptionSettings":
        if self.odom_frame and self.odom_topic:
            raise ValueError("give odom_frame or odom_topic, not both")
        return self

    def other_cameras(self) -> dict[str, "PerceptionSettings"]:
        """They share every setting but those that describe the first camera, which would give them a wrong scale."""
        shared = self.model_dump(
            exclude={
                *CameraSettings.model_fields,
                "camera_height",
                "camera_pitch",
                "more_cameras",
                "scene_detections_topic",
            }
        )
        topics = _named_topics(self.more_cameras)
        return {name: PerceptionSettings(image_topic=topic, **shared) for name, topic in topics.items()}

    @property
    def subscribed_topic(self) -> str:
        topic = self.image_topic
        return topic.removesuffix(COMPRESSED_SUFFIX) + COMPRESSED_SUFFIX if self.compressed else topic


CHANGEABLE_WHILE_RUNNING = frozenset(
    {"max_rate", "frozen_timeout", "scene_rate", "frame_id", *PipelineSettings.model_fields}
) - {
    "base_frame",
    "base_height",
}


class SourceSettings(CameraSettings):
    source: str = Field("", description="A camera's device or number, a video, an image, a folder of images or a bag.")
    bag_topic: str = Field("", description="The bag's image topic, if it has several.")
    rate: float = Field(10.0, gt=0, description="Frames a second, for images that have no times of their own.")
    loop: bool = Field(True, description="Start again at the end.")
    image_width: int = Field(0, ge=0, description="The width to ask a camera for. 0: the calibration's, or else 640.")
    image_height: int = Field(0, ge=0, description="The height to ask a camera for. 0: the calibration's, or else 480.")

    @model_validator(mode="after")
    def _check_size(self) -> "SourceSettings":
        if bool(self.image_width) != bool(self.image_height):
            raise ValueError("give both image_width and image_height, or neither")
        return self

    def image_size(self) -> tuple[int, int] | None:
        """The width and height to ask a camera for."""
        if self.image_width:
            return self.image_width, self.image_height
        calibration = self.intrinsics().calibration
        return (calibration.width, calibration.height) if calibration else None


class ReplaySettings(Settings):
    bag: str = Field("", description="The bag to play.")
    image_topic: str = Field("", description="The bag's image topic, if it has several.")
    camera_info_topic: str = Field("", description="The bag's CameraInfo topic, if it is not beside the images.")
    speed: float = Field(1.0, gt=0, description="How many times as fast as it was recorded to play the bag.")
