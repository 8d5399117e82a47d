"""The one factor by which each frame's depth is corrected."""

import math
from dataclasses import dataclass

from psd_perception.pipeline.anchors import Anchor

# How long each kind of evidence takes to overrule the scale of the landmarks.
ANCHOR_SECONDS = {"ranges": 0.3, "floor": 3.0}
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
    source: str = "network"  # or "floor" or "ranges"; "held" while the last of those is out of view


class ScaleFilter:
    def __init__(self) -> None:
        self._bias, self._evidence, self._tracked_frames = 0.0, 0.0, 0

    def update(self, anchor: Anchor | None, mapped: float | None, seconds: float) -> Scale:
        """`mapped` is the log scale at which this frame agrees with the landmarks, last seen `seconds` earlier."""
        self._tracked_frames = 1 if mapped is None else self._tracked_frames + 1
        # Until there is a history to trust, each average is a plain mean.
        least_gain = 1 / self._tracked_frames
        if anchor:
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


def gain(seconds: float, time_constant: float) -> float:
    return 1 - math.exp(-seconds / time_constant)
