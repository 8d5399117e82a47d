"""ROS's conventions for the names of a camera's topics."""

COMPRESSED_SUFFIX = "/compressed"


def camera_info_beside(image_topic: str) -> str:
    namespace, slash, _ = image_topic.removesuffix(COMPRESSED_SUFFIX).removesuffix("/compressedDepth").rpartition("/")
    return f"{namespace}{slash}camera_info"


def is_rectified_topic(topic: str) -> bool:
    """As in image_rect, image_rect_color and rectified/image."""
    return not {"rect", "rectified"}.isdisjoint(topic.replace("/", "_").split("_"))
