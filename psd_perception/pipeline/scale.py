"""The one factor by which each frame's depth is corrected."""

import math
from dataclasses import dataclass

from psd_perception.pipeline.anchors import Anchor

# How long each kind of evidence takes to overrule the scale that is carried from frame to frame.
ANCHOR_SECONDS = {"ranges": 0.3, "floor": 1.0}
NETWORK_SECONDS = 0.5  # any longer, and the carried scale drifts by more than the network's own does
# The anchors' average over this time is the network's standing error in these surroundings.
BIAS_SECONDS = 3.0


@dataclass(frozen=True)
class Scale:
    factor: float = 1.0
    source: str = "network"  # or "floor" or "ranges"; "held" while the last of those is out of view


class ScaleFilter:
    def __init__(self) -> None:
        self._bias, self._evidence, self._tracked_frames = 0.0, 0.0, 0

    def update(self, anchor: Anchor | None, carried: float | None, seconds: float) -> Scale:
        """`carried` is the log scale at which this frame agrees with the last, taken `seconds` earlier."""
        self._tracked_frames = 1 if carried is None else self._tracked_frames + 1
        # Until there is a history to trust, each average is a plain mean.
        least_gain = 1 / self._tracked_frames
        if anchor:
            self._evidence += anchor.weight
            plain_gain, seconds = anchor.weight / self._evidence, anchor.weight * seconds
            self._bias += max(plain_gain, _gain(seconds, BIAS_SECONDS)) * (anchor.log_scale - self._bias)
            target, source = anchor.log_scale, anchor.source
            gain = max(least_gain, plain_gain, _gain(seconds, ANCHOR_SECONDS[source]))
        else:
            target, source = self._bias, "held" if self._evidence else "network"
            gain = max(least_gain, _gain(seconds, NETWORK_SECONDS))
        return Scale(math.exp(target if carried is None else carried + gain * (target - carried)), source)


def _gain(seconds: float, time_constant: float) -> float:
    return 1 - math.exp(-seconds / time_constant)
