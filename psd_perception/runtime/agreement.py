"""How far an engine's outputs are from the reference, and how far they may be."""

from dataclasses import dataclass

import numpy as np

from psd_perception.geometry.normals import unit
from psd_perception.runtime.batching import OutputArrays

# Several times what rounding to INT8 or 16 bits does, and a small part of what a wrong kernel does.
LIMITS = {"depth": 0.06, "labels": 0.3, "normals": 0.15}
OTHER_LIMIT = 0.3
SAMPLES = 256  # model files hold them, so neither their number nor their places may change


def sample(outputs: OutputArrays) -> OutputArrays:
    """A few values of each member of the batch. They are all NaN if any value of the output is not finite."""
    samples = {}
    for name, batch in outputs.items():
        values = batch.reshape((len(batch), -1, 3) if name == "normals" else (len(batch), -1))
        if values.shape[1] > SAMPLES:
            values = values[:, np.random.RandomState(0).randint(values.shape[1], size=SAMPLES)]
        samples[name] = np.ascontiguousarray(values) if np.isfinite(batch).all() else np.full(values.shape, np.nan)
    return samples


def _difference(name: str, found: np.ndarray, expected: np.ndarray) -> float:
    if found.shape != expected.shape or not np.isfinite(found).all():
        return np.inf
    if name == "depth":
        return float(np.abs(found / expected - 1).mean())
    if name == "labels":
        return float((found != expected).mean())
    if name == "normals":
        return float(np.linalg.norm(unit(found.reshape(1, -1, 3)) - unit(expected.reshape(1, -1, 3)), axis=-1).mean())
    return float(np.abs(found - expected).mean() / max(np.abs(expected).mean(), 1e-3))


def differences(outputs: OutputArrays, expected: OutputArrays) -> dict[str, float]:
    """For labels the share that differs, for normals the mean angle in radians, and otherwise the relative error."""
    return {name: _difference(name, outputs[name], values) for name, values in expected.items()}


@dataclass(frozen=True)
class Check:
    """The comparison of one engine with the reference."""

    graph: str
    precision: str
    differences: dict[str, float]
    swaps_colours: bool = False

    @classmethod
    def of_batch(cls, graph: str, precision: str, outputs: OutputArrays, expected: OutputArrays) -> "Check":
        """`expected` holds samples. It goes by the worst member, since each may be another camera's."""
        found, worst = sample(outputs), dict.fromkeys(expected, np.inf)
        for name, batch in expected.items():
            if found[name].shape == batch.shape:
                worst[name] = float(np.max([_difference(name, *pair) for pair in zip(found[name], batch, strict=True)]))
        return cls(graph, precision, worst)

    @property
    def faults(self) -> str:
        """What disagrees, in words. Empty if the engine agrees."""
        if self.swaps_colours:
            return "it takes red for blue"
        limits = {name: LIMITS.get(name, OTHER_LIMIT) for name in self.differences}
        return ", ".join(
            f"{name} differs by {value:.2f} (limit {limits[name]})" if np.isfinite(value) else f"{name} is not finite"
            for name, value in self.differences.items()
            if not value <= limits[name]
        )
