"""What a report's figures come to, in plain words, and which few of them matter most."""

from collections.abc import Mapping

# By abs_rel: the first whose limit is not passed.
DEPTH_GRADES = (
    (0.10, "The depth is good", "enough for SLAM and for avoiding obstacles"),
    (0.20, "The depth is usable", "enough for avoiding obstacles with a margin, and rough for a map"),
    (float("inf"), "The depth is poor", "too much to drive by"),
)
WRONG_SCALE = 0.1  # a mean ratio that is farther than this from 1 is worth a remedy of its own
SAFE_TOO_FAR = 0.03
HEADLINES = (
    "posed_abs_rel", "abs_rel", "obstacles_found", "obstacles_too_far", "open_floor_free", "ate", "box_map", "chamfer",
    "miou", "depth_jitter", "rate_hz",
)  # fmt: skip
MOST_HEADLINES = 6


def headline_names(figures: Mapping[str, float]) -> list[str]:
    return [name for name in HEADLINES if name in figures][:MOST_HEADLINES]


def verdict(figures: Mapping[str, float]) -> list[str]:
    """Sentences, of which the first is the most important."""
    sentences = _on_depth(figures) + _on_the_scan(figures) + _on_slam(figures)
    if "box_map" in figures:
        sentences.append(f"The furniture's boxes have a mean average precision of {figures['box_map']:.0f}%.")
    if "chamfer" in figures:
        ratio = figures["chamfer"] / figures["chamfer_mean_shape"]
        sentences.append(f"The meshes' error is {ratio:.0%} of what guessing each kind's mean shape gives.")
    return sentences or [
        "Accuracy was not measured, because there is no true depth. The figures are of speed and steadiness."
    ]


def _on_depth(figures: Mapping[str, float]) -> list[str]:
    if "abs_rel" not in figures:
        return []
    error, posed = figures.get("posed_abs_rel", figures["abs_rel"]), "posed_abs_rel" in figures
    grade, meaning = next((grade, meaning) for limit, grade, meaning in DEPTH_GRADES if error <= limit)
    sentences = [f"{grade}{posed * ' when the camera pose is given'}: it is out by {error:.0%} on average, {meaning}."]
    if posed:
        sentences.append(f"From the image alone it is out by {figures['abs_rel']:.0%}.")
    elif abs(figures["scale"] - 1) > WRONG_SCALE:
        remedy = "Check" if figures.get("anchored_share") else "Give"
        sentences.append(
            f"It reads {figures['scale']:.2f} times the true distance. {remedy} the camera's height and pitch."
        )
    return sentences


def _on_slam(figures: Mapping[str, float]) -> list[str]:
    sentences = []
    if "ate" in figures:
        rivals = {"sensor_ate": "on the true depth", "monocular_ate": "with no depth"}
        beside = " and ".join(f"{figures[name]:.3f} m {case}" for name, case in rivals.items() if name in figures)
        sentences.append(f"ORB-SLAM3's path is out by {figures['ate']:.3f} m{beside and ', against ' + beside}.")
    if figures.get("lost_frames"):
        sentences.append(f"ORB-SLAM3 lost {figures['lost_frames']:.0f} of the {figures['frames']:.0f} frames.")
    return sentences


def _on_the_scan(figures: Mapping[str, float]) -> list[str]:
    if "obstacles_found" not in figures:
        return []
    found, too_far = figures["obstacles_found"], figures["obstacles_too_far"]
    warning = " Do not rely on it alone." * (too_far > SAFE_TOO_FAR)
    return [f"The scan finds {found:.0%} of the obstacles, and puts {too_far:.0%} too far away.{warning}"]
