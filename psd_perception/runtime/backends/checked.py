"""What the real backends share: an engine is used only if it agrees with the reference."""

import logging
from abc import abstractmethod
from dataclasses import replace

import numpy as np

from psd_perception.errors import PsdError
from psd_perception.runtime.agreement import Check
from psd_perception.runtime.backend import Backend
from psd_perception.runtime.batching import OutputArrays, Runner
from psd_perception.runtime.export import reference_outputs
from psd_perception.runtime.graph_spec import GraphSpec

MERE_ROUNDING = 1e-3  # of the differences' sum
log = logging.getLogger(__name__)


def _compare(graph: GraphSpec, precision: str, run: Runner, expected: OutputArrays) -> Check:
    examples = graph.examples()
    check = Check.of_batch(graph.name, precision, run(*examples.values()), expected)
    if check.faults or "image" not in examples or (total := sum(check.differences.values())) < MERE_ROUNDING:
        return check
    # A network goes mostly by shapes, so wrong colours can stay within the limits. Then a second swap cures it.
    swapped = Check.of_batch(graph.name, precision, run(np.ascontiguousarray(examples["image"][..., ::-1])), expected)
    return replace(check, swaps_colours=sum(swapped.differences.values()) < 0.7 * total)


class CheckedBackend(Backend):
    """Goes from INT8 to 16-bit floats to FP32, until an engine agrees.

    The comparison is the engine's warm-up run, and the model file has the reference, so it is made at every load.
    """

    @staticmethod
    def short_floats() -> str:
        """The arithmetic of a graph that need not be precise."""
        return "FP16"

    @abstractmethod
    def _load_unchecked(self, graph: GraphSpec) -> Runner: ...

    def _reference(self, graph: GraphSpec) -> OutputArrays:
        return reference_outputs(graph)

    def _load(self, graph: GraphSpec) -> Runner:
        expected = self._reference(graph)
        if not all(np.isfinite(values).all() for values in expected.values()):
            raise PsdError(f"{graph.model} gives NaN or infinite values even in FP32 torch, so its weights are bad")
        for precision, variant in self._precisions(graph).items():
            run = self._load_unchecked(variant)
            self.checks.append(check := _compare(graph, precision, run, expected))
            if not check.faults:
                return run
            log.warning("not using %s on %s in %s: %s", graph.name, self.name, precision, check.faults)
            del run  # the next one may need its memory
        raise PsdError(f"{graph.name} disagrees with the reference even in FP32: {check.faults}")

    def _precisions(self, graph: GraphSpec) -> dict[str, GraphSpec]:
        """Fastest first. One that has failed is not tried for other graphs, as a build can take minutes."""
        variants = {"INT8": graph} if graph.int8 else {}
        if not graph.precise:
            variants[self.short_floats()] = graph.without_int8()
        failed = {check.precision for check in self.checks if check.faults}
        return {name: each for name, each in variants.items() if name not in failed} | {
            "FP32": graph.in_full_precision()
        }
