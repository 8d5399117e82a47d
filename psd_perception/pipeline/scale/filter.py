"""The one factor by which each frame's depth is corrected: a Kalman filter on its logarithm.

Every error in it is a first-order Gauss-Markov process: the network's standing error in these surroundings, its error
in this view and in this frame, and the error of each kind of measurement. Their clock is the change of the view, and
not the time, because a robot that stands still makes the same mistakes again. It neither learns nor forgets.

Measurements can be of the wrong thing, and so can the memory. So each frame takes the likeliest of a few hypotheses:
which measurements are right, and whether the landmarks and the memory are.
The network alone never outvotes a measurement.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class _Source:
    views: float  # over how much change of the view its error lasts
    # The probability density of a reading that is of the wrong thing, if it puts the scene nearer, or farther.
    wrong_nearer: float
    wrong_farther: float
    advice: str


SOURCES = {
    "ranges": _Source(3, 0.0005, 0.005, "check the range sensor's TF and time stamps"),
    "odometry": _Source(4, 0.01, 0.03, "the wheels may be slipping, or their radius is wrong"),
    "floor": _Source(4, 0.07, 0.005, "there may be a drop ahead, or the camera's height is wrong"),
    "worktop": _Source(10, 0.2, 0.2, ""),
}
STANDING_ERROR, STANDING_VIEWS = 0.25, 600.0
VIEW_ERROR, VIEW_VIEWS = 0.13, 4.0
FLICKER_ERROR = 0.04  # new in each frame
NETWORK_ERROR = math.hypot(STANDING_ERROR, VIEW_ERROR, FLICKER_ERROR)
# The landmarks' error in any frame; and over one view, as shares of their scatter and of the change that they find.
LANDMARK_NOISE, LANDMARK_DRIFT, LANDMARK_SHARE = 0.001, 0.6, 0.3
FRESH_SHARE = 0.5  # of a measurement's error, the part that is new in each frame
MEMORY_WRONG = 0.022  # the odds, if the memory agrees with the network
LANDMARKS_WRONG = 0.9  # often they are all on a few things, whose error is not that of the rest
LOST_VIEWS = 1.0  # whatever loses the landmarks has also changed the network's answer
NOTABLE_ERRORS = 3  # a difference of this many standard deviations is a conflict

# The state: the network's three errors, their sum in the last frame, and each source's error in standard deviations.
STANDING, VIEW, FLICKER, LAST = range(4)
_SLOTS = {name: slot for slot, name in enumerate(SOURCES, LAST + 1)}
_UNIT = np.eye(LAST + 1 + len(SOURCES))
_SCALE = _UNIT[STANDING] + _UNIT[VIEW] + _UNIT[FLICKER]


@dataclass(frozen=True)
class Measurement:
    source: str
    log_scale: float  # to be added to the log of the network's depth
    error: float  # its standard deviation


@dataclass(frozen=True)
class Change:
    """How much more log scale the landmarks say that this frame needs than the last one."""

    log_scale: float
    scatter: float  # how far the single landmarks differ on it


@dataclass(frozen=True)
class Scale:
    factor: float = 1.0
    source: str = "network"  # or the best of SOURCES in this frame; "held" while there is none
    conflicts: tuple[str, ...] = ()  # a sentence for each thing that the robot knows and the rest contradicts
    error: float = NETWORK_ERROR  # the standard deviation of the factor's logarithm

    @property
    def is_measured(self) -> bool:
        """Whether something in this very frame has measured it."""
        return self.source in SOURCES


def error_for_gain(gain: float) -> float:
    """The error of a measurement that gets this share of its way against the network alone."""
    return NETWORK_ERROR * math.sqrt(1 / gain - 1)


@dataclass(frozen=True)
class _Belief:
    mean: np.ndarray
    covariance: np.ndarray

    @property
    def log_scale(self) -> float:
        return float(_SCALE @ self.mean)

    @property
    def variance(self) -> float:
        return float(_SCALE @ self.covariance @ _SCALE)

    @property
    def is_measured(self) -> bool:
        return bool(self.covariance[STANDING, STANDING] < STANDING_ERROR**2 / 2)

    def given(self, row: np.ndarray, value: float, noise: float) -> tuple["_Belief", float]:
        """After a reading of `row @ state`; and the reading's probability density."""
        spread = self.covariance @ row
        variance, surprise = row @ spread + noise**2, value - row @ self.mean
        after = _Belief(self.mean + spread * surprise / variance, self.covariance - np.outer(spread, spread) / variance)
        return after, math.exp(-(surprise**2) / variance / 2) / math.sqrt(math.tau * variance)

    def doubting(self, variance: float) -> "_Belief":
        return _Belief(self.mean, self.covariance + variance * np.outer(_UNIT[STANDING], _UNIT[STANDING]))

    def measured(self, reading: Measurement) -> tuple["_Belief", float]:
        lasting = reading.error * math.sqrt(1 - FRESH_SHARE**2) * _UNIT[_SLOTS[reading.source]]
        arguments = _SCALE + lasting, reading.log_scale, FRESH_SHARE * reading.error
        if self.is_measured:
            return self.given(*arguments)
        # The network is sometimes far out, so its error has Cauchy's tails: the greater the surprise, the less its say.
        variance, square = self.variance + reading.error**2, (reading.log_scale - self.log_scale) ** 2
        after, _ = self.doubting(max(square - variance, 0)).given(*arguments)
        return after, math.sqrt(variance) / math.pi / (variance + square)


def _variances() -> np.ndarray:
    return np.array([STANDING_ERROR**2, VIEW_ERROR**2, FLICKER_ERROR**2, 0, *[1] * len(SOURCES)])


_FRESH = _Belief(np.zeros(len(_UNIT)), np.diag(_variances()))


class ScaleFilter:
    """For each frame call `advance`, and then `update`."""

    def __init__(self) -> None:
        self._belief = _FRESH
        self._tracked: _Belief | None = None  # if the landmarks are right

    def doubt(self, error: float) -> None:
        """Allows that all that was measured so far may be out by this much."""
        self._belief = self._belief.doubting(error**2)

    def advance(self, views: float, change: Change | None) -> None:
        """To the next frame."""
        if self._tracked and not change:
            views += LOST_VIEWS
        lasts = np.array([STANDING_VIEWS, VIEW_VIEWS, *(source.views for source in SOURCES.values())])
        kept = np.insert(np.exp(-views / lasts), FLICKER, [0, 0])
        step = np.diag(kept)
        step[LAST] = _SCALE
        covariance = step @ self._belief.covariance @ step.T + np.diag(_variances() * (1 - np.square(kept)))
        if self._belief.is_measured:
            step[STANDING, STANDING] = 1  # what was measured grows doubtful, but is still the best guess
        self._belief = _Belief(step @ self._belief.mean, covariance)
        self._tracked = None
        if change:
            drift = LANDMARK_DRIFT * change.scatter * math.sqrt(views)
            noise = math.hypot(LANDMARK_NOISE, drift, LANDMARK_SHARE * change.log_scale * min(views, 1))
            self._tracked, _ = self._belief.given(_SCALE - _UNIT[LAST], change.log_scale, noise)

    def update(self, measurements: Sequence[Measurement]) -> tuple[Scale, list[Measurement]]:
        """The frame's scale, and the measurements that were believed, with the most exact first."""
        ordered = sorted(measurements, key=lambda each: each.error)
        _, belief, believed = max(self._hypotheses(ordered), key=lambda hypothesis: hypothesis[0])
        self._belief = belief
        source = believed[0].source if believed else "held" if belief.is_measured else "network"
        conflicts = [_refusal(each, belief) for each in ordered if each not in believed and SOURCES[each.source].advice]
        if believed and abs(belief.mean[STANDING]) > NOTABLE_ERRORS * NETWORK_ERROR:
            conflicts.append(f"the network alone puts the scene {_how_far(-belief.log_scale)} than the {source}")
        return Scale(math.exp(belief.log_scale), source, tuple(conflicts), math.sqrt(belief.variance)), believed

    def _hypotheses(self, measurements: list[Measurement]) -> Iterator[tuple[float, _Belief, list[Measurement]]]:
        """Each one's odds, where it leads, and what it believes."""
        starts = [(1.0, self._tracked or self._belief)]
        # The odometry is measured with the landmarks, and so cannot speak against them.
        if self._tracked and any(each.source != "odometry" for each in measurements):
            starts.append((LANDMARKS_WRONG, self._belief))
        if measurements and self._belief.is_measured:
            strangeness = 1 + (self._belief.mean[STANDING] / STANDING_ERROR) ** 2
            starts.append((MEMORY_WRONG * strangeness, _FRESH))
        for (odds, belief), chosen in itertools.product(starts, itertools.product((1, 0), repeat=len(measurements))):
            believed = list(itertools.compress(measurements, chosen))
            for each in believed:
                belief, density = belief.measured(each)
                odds *= density
            refused = [each for each in measurements if each not in believed]
            for each in refused:
                source = SOURCES[each.source]
                odds *= source.wrong_nearer if each.log_scale < belief.log_scale else source.wrong_farther
            if belief.is_measured or not refused:
                yield odds, belief, believed


def _how_far(log_ratio: float) -> str:
    return f"{math.exp(abs(log_ratio)):.1f} times {'farther' if log_ratio > 0 else 'nearer'}"


def _refusal(refused: Measurement, belief: _Belief) -> str:
    how_far = _how_far(refused.log_scale - belief.log_scale)
    return f"the {refused.source} would put the scene {how_far} than the rest does: {SOURCES[refused.source].advice}"
