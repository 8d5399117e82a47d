"""From ONNX to a TensorRT engine. `trt` is the `tensorrt` module, or `tensorrt_rtx`, which has its API."""

import logging
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import FrameType
from typing import Any

from psd_perception.errors import PsdError

REPORT_EVERY_SECONDS = 5
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
log = logging.getLogger(__name__)


@cache
def tensorrt_logger(trt: Any) -> Any:
    # TensorRT keeps the first logger that it is given for the life of the process.
    return trt.Logger(trt.Logger.WARNING)


@contextmanager
def _deferred_stop() -> Iterator[threading.Event]:
    """Holds back what the handlers of Ctrl-C and SIGTERM raise until the block ends, and tells the block of it.

    During a build they run inside TensorRT's callbacks, where it would swallow their exceptions.
    """
    stopped, raised = threading.Event(), list[BaseException]()
    numbers = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: handler for number in numbers if callable(handler := signal.getsignal(number))}

    def hold(number: int, frame: FrameType | None) -> None:
        try:
            handlers[signal.Signals(number)](number, frame)
        except BaseException as error:
            raised.append(error)
            stopped.set()

    for number in handlers:
        signal.signal(number, hold)
    try:
        yield stopped
    finally:
        for number, handler in handlers.items():
            if signal.getsignal(number) is hold:  # a handler may have put another in its place
                signal.signal(number, handler)
    if raised:
        raise raised[0]


def _progress_monitor(trt: Any, cancelled: threading.Event) -> Any:
    class Monitor(trt.IProgressMonitor):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.IProgressMonitor.__init__(self)
            self.steps: dict[str, int] = {}
            self.reported_at = -float("inf")

        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            self.steps[phase_name] = num_steps

        def step_complete(self, phase_name: str, step: int) -> bool:
            if time.monotonic() - self.reported_at > REPORT_EVERY_SECONDS:
                self.reported_at = time.monotonic()
                log.info("TensorRT: %s, step %d of %d", phase_name, step + 1, self.steps[phase_name])
            return not cancelled.is_set()

        def phase_finish(self, phase_name: str) -> None:
            pass

    return Monitor()


def build_engine(trt: Any, onnx: bytes) -> bytes:
    """Builds a strongly typed engine, which takes its precision from the graph."""
    try:
        builder = trt.Builder(tensorrt_logger(trt))
    except TypeError as error:  # the bindings' way to say that the library gave them no object
        raise PsdError(f"TensorRT {trt.__version__} cannot start its builder; its messages are above") from error
    # TensorRT 10 needs this flag. Where every network is strongly typed, it is ignored or gone.
    strongly_typed = getattr(trt.NetworkDefinitionCreationFlag, "STRONGLY_TYPED", None)
    network = builder.create_network(0 if strongly_typed is None else 1 << int(strongly_typed))
    parser = trt.OnnxParser(network, tensorrt_logger(trt))
    if not parser.parse(onnx):
        errors = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
        raise PsdError(f"TensorRT {trt.__version__} cannot read the graph: {errors}")
    config = builder.create_builder_config()
    with _deferred_stop() as stopped:
        monitor = _progress_monitor(trt, stopped)
        config.progress_monitor = monitor
        engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise PsdError(f"TensorRT {trt.__version__} could not build the engine; its messages are above")
    return bytes(engine)
