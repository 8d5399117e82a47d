"""The one factor by which each frame's depth is corrected."""

import math
from dataclasses import dataclass

from psd_perception.pipeline.navigation import DROP_TOLERANCE
from psd_perception.pipeline.scale.anchors import Anchor

# How long each kind of evidence takes to overrule the scale of the landmarks.
ANCHOR_SECONDS = {"ranges": 0.3, "floor": 3.0, "worktop": 3.0}
NETWORK_SECONDS = 8.0
# The network is seldom farther than this from its own average, so a map that says so has gone wrong.
LARGEST_DEPARTURE = math.log(1.25)
# The anchors' average over this time is the network's standing error in these surroundings.
BIAS_SECONDS = 3.0
# A smaller error than this belongs to the view in which it was measured, and not to the surroundings.
VIEW_ERROR = 0.15


@dataclass(frozen=True)
class Scale:
    factor: float = 1.0
    source: str = "network"  # or "floor", "worktop" or "ranges"; "held" while the last of those is out of view
    conflicts: tuple[str, ...] = ()  # a sentence for each thing that the robot knows and the rest contradicts


class ScaleFilter:
    def __init__(self) -> None:
        self._bias, self._evidence, self._tracked_frames = 0.0, 0.0, 0

    def update(self, anchor: Anchor | None, mapped: float | None, seconds: float) -> Scale:
        """`mapped` is the log scale at which this frame agrees with the landmarks, last seen `seconds` earlier."""
        self._tracked_frames = 1 if mapped is None else self._tracked_frames + 1
        # Until there is a history to trust, each average is a plain mean.
        least_gain = 1 / self._tracked_frames
        if anchor and not self._is_of_a_lower_floor(anchor, mapped):
            self._evidence += anchor.weight
            plain_gain, seconds = anchor.weight / self._evidence, anchor.weight * seconds
            self._bias += max(plain_gain, gain(seconds, BIAS_SECONDS)) * (anchor.log_scale - self._bias)
            target, source = anchor.log_scale, anchor.source
            share = max(least_gain, plain_gain, gain(seconds, ANCHOR_SECONDS[source]))
        else:
            target = self._bias * (1 - math.exp(-((self._bias / VIEW_ERROR) ** 4)))
            source, share = "held" if self._evidence else "network", max(least_gain, gain(seconds, NETWORK_SECONDS))
        departure = 0.0 if mapped is None else (1 - share) * (mapped - target)
        return Scale(math.exp(target + max(-LARGEST_DEPARTURE, min(departure, LARGEST_DEPARTURE))), source)

    def _is_of_a_lower_floor(self, anchor: Anchor, mapped: float | None) -> bool:
        """At the top of a stair only the floor below is in view. Scaled to the camera's height, it would look free."""
        if anchor.source != "floor" or self._evidence < 1:
            return False
        known = self._bias if mapped is None else min(self._bias, mapped)
        # The network must see it too low as well, or a scale from a table top could never be put right.
        return anchor.log_scale < min(known - math.log(1 + DROP_TOLERANCE), -VIEW_ERROR)


def gain(seconds: float, time_constant: float) -> float:
    return 1 - math.exp(-seconds / time_constant)
