"""A TensorRT that cannot start, and builds that are stopped."""

import contextlib
import signal
import sys
from unittest.mock import MagicMock

import pytest

from psd_perception.cli.main import main
from psd_perception.errors import PsdError
from psd_perception.runtime import selection
from psd_perception.runtime.backends import engine_builder, tensorrt
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.export import export_onnx
from psd_perception.runtime.graph_spec import network_graph_spec

STEPS = 5


@pytest.fixture
def fake(monkeypatch):
    """Like the real one, it takes an exception in a progress monitor for a request to cancel."""
    trt = MagicMock(__version__="10.13.3", IProgressMonitor=type("IProgressMonitor", (), {}), steps_done=0)

    def build(_network, config):
        config.progress_monitor.phase_start("tuning", None, STEPS)
        with contextlib.suppress(BaseException):
            while trt.steps_done < STEPS and config.progress_monitor.step_complete("tuning", trt.steps_done):
                trt.steps_done += 1
        return b"engine" if trt.steps_done == STEPS else None

    trt.Builder().build_serialized_network = build
    monkeypatch.setitem(sys.modules, "tensorrt", trt)
    monkeypatch.setattr(tensorrt, "describe_gpu", lambda: "a GPU")
    monkeypatch.setattr(tensorrt, "driver_cuda_version", lambda: (12, 6))
    monkeypatch.setattr(selection, "has_nvidia_gpu", lambda: True)
    return trt


def test_a_build_for_a_newer_cuda_falls_back_and_doctor_names_the_cure(fake, tiny_model, capsys, caplog):
    fake.Runtime.side_effect = fake.Builder.side_effect = TypeError(
        "pybind11::init(): factory function returned nullptr"
    )
    assert selection.open_backend(Checkpoint.open(tiny_model)).name != "tensorrt"
    assert "pip install tensorrt-cu12" in caplog.text
    assert main(["doctor"]) == 0
    (line,) = (line for line in capsys.readouterr().out.splitlines() if line.startswith("backend tensorrt"))
    assert "unavailable: TensorRT 10.13.3 cannot start" in line
    assert "pip install tensorrt-cu12" in line
    with pytest.raises(PsdError, match="cannot start its builder"):
        engine_builder.build_engine(fake, b"graph")


@pytest.fixture
def signal_during_build(monkeypatch):
    before = {number: signal.getsignal(number) for number in engine_builder.STOP_SIGNALS}

    def arrange(number, handler):
        signal.signal(number, handler)
        monkeypatch.setattr(engine_builder.log, "info", lambda *_: signal.raise_signal(number))

    yield arrange
    for number, handler in before.items():
        signal.signal(number, handler)


def stop_as_the_node_does(number, _frame):
    signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_build_and_reaches_the_caller(number, fake, signal_during_build):
    signal_during_build(number, stop_as_the_node_does)
    with pytest.raises(KeyboardInterrupt):
        engine_builder.build_engine(fake, b"graph")
    assert fake.steps_done == 0
    assert signal.getsignal(number) == signal.SIG_IGN


def test_a_handler_that_raises_nothing_is_called_and_kept_and_the_build_goes_on(fake, signal_during_build):
    received = []

    def handler(number, _frame):
        received.append(number)

    signal_during_build(signal.SIGTERM, handler)
    assert engine_builder.build_engine(fake, b"graph") == b"engine"
    assert received == [signal.SIGTERM]
    assert signal.getsignal(signal.SIGTERM) is handler


def test_signals_stop_a_real_build(tiny_model, signal_during_build):
    trt = pytest.importorskip("tensorrt_rtx")
    onnx = export_onnx(network_graph_spec(Checkpoint.open(tiny_model), (64, 96)), half=True)
    for number, handler in ((signal.SIGINT, signal.default_int_handler), (signal.SIGTERM, stop_as_the_node_does)):
        signal_during_build(number, handler)
        with pytest.raises(KeyboardInterrupt):
            engine_builder.build_engine(trt, onnx)
