"""What becomes of engines that give wrong outputs. Stand-ins for the GPU backends spoil the reference."""

import numpy as np
import pytest
import torch

from psd_perception.cli.main import main
from psd_perception.errors import PsdError
from psd_perception.runtime import export, selection
from psd_perception.runtime.agreement import sample
from psd_perception.runtime.backends import checked, cpu, cuda
from psd_perception.runtime.checkpoint import HEADER_KEY, Checkpoint
from psd_perception.runtime.examples import room_picture
from psd_perception.runtime.export import reference_outputs
from psd_perception.runtime.graph_spec import network_graph_spec
from psd_perception.runtime.weights_file import write_weights

SHAPE, LATER_SHAPE = (64, 96), (96, 64)
FAULTS = {
    "one NaN": lambda out: out["depth"].flat.__setitem__(7, np.nan),
    "overflow": lambda out: out["depth_error"].fill(np.inf),
    "depth a tenth off": lambda out: np.multiply(out["depth"], 1.1, out=out["depth"]),
    "zeros": lambda out: out["normals"].fill(0),
    "other labels": lambda out: np.copyto(out["labels"], out["labels"] % 3 + 1),
    "mirrored normals": lambda out: np.negative(out["normals"], out=out["normals"]),
}


@pytest.fixture
def model(tiny_model):
    return Checkpoint.open(tiny_model)


@pytest.fixture
def install(monkeypatch):
    """Puts a backend in the place of a GPU's, which is wrong for the graphs that `is_wrong` picks."""
    real = {"cpu": cpu.CpuBackend}

    def find(name):
        if name not in real:
            raise PsdError("not installed")
        return real[name]

    def install(backend_name, is_wrong, fault=FAULTS["depth a tenth off"]):
        loaded = []

        class Faulty(checked.CheckedBackend):
            name, takes_batches = backend_name, True
            probe = staticmethod(lambda: "a stand-in")

            def _load_unchecked(self, graph):
                loaded.append(graph)

                def run(_images):
                    outputs = {name: values.copy() for name, values in checked.reference_outputs(graph).items()}
                    if is_wrong(graph):
                        fault(outputs)
                    return outputs

                return run

        real[backend_name] = Faulty
        return loaded

    monkeypatch.setattr(selection, "backend_class", find)
    monkeypatch.setattr(selection, "has_nvidia_gpu", lambda: True)
    return install


def depth_of(backend, shape):
    return backend.run(room_picture(shape))["depth"]


def right_depth(model, shape):
    return reference_outputs(network_graph_spec(model, shape))["depth"][0]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_fp16_engine_gives_way_to_fp32(fault, install, model, caplog):
    install("tensorrt", lambda graph: not graph.precise, FAULTS[fault])
    backend = selection.open_backend(model)
    assert [(check.precision, bool(check.faults)) for check in backend.checks] == [("FP16", True), ("FP32", False)]
    np.testing.assert_array_equal(depth_of(backend, SHAPE), right_depth(model, SHAPE))
    assert "not using tiny-96x64 on tensorrt in FP16" in caplog.text
    assert "FP16 failed its check" in backend.describe()


def test_a_wrong_int8_engine_gives_way_to_floats_and_is_not_built_for_other_shapes(install, model, monkeypatch):
    outputs = reference_outputs(network_graph_spec(model, SHAPE))
    monkeypatch.setattr(checked, "reference_outputs", lambda _: outputs)
    loaded = install("tensorrt", lambda graph: graph.int8)
    backend = selection.open_backend(Checkpoint.open("standard"), "tensorrt", "int8")
    backend.load_shapes(LATER_SHAPE)
    assert [(graph.int8, graph.precise) for graph in loaded] == [(True, False), (False, False), (False, False)]
    assert "mostly in INT8" not in backend.describe()


def test_a_value_that_is_not_finite_counts_wherever_it_is():
    depth = np.ones((1, 64, 64), np.float32)
    assert np.isfinite(sample({"depth": depth})["depth"]).all()
    depth[0, -1, -1] = np.inf
    assert np.isnan(sample({"depth": depth})["depth"]).all()


def test_an_engine_that_takes_red_for_blue_is_refused(standard):
    class Swapping(cpu.CpuBackend):
        def _load_unchecked(self, graph):
            return lambda images: {name: x[None] for name, x in standard.backend.run(images[0, ..., ::-1]).items()}

    with pytest.raises(PsdError, match="disagrees with the reference"):
        Swapping(standard.backend.checkpoint).load_shapes(standard.spec.input_shapes[0])


def test_every_camera_of_a_batch_is_checked(install, model):
    def mix_up(outputs):
        for batch in outputs.values():
            batch[2] = batch[0]

    install("tensorrt", lambda graph: not graph.precise, mix_up)
    assert selection.open_backend(model, cameras=3).checks[0].faults


def test_auto_leaves_a_backend_that_is_always_wrong_and_a_named_one_fails(install, model, caplog):
    install("tensorrt", lambda _: True)
    install("cuda", lambda _: False)
    assert selection.open_backend(model).name == "cuda"
    assert "not using backend tensorrt: tiny-96x64 disagrees with the reference even in FP32: depth" in caplog.text
    with pytest.raises(PsdError, match=r"backend tensorrt cannot start: .* depth differs by 0\.10"):
        selection.open_backend(model, "tensorrt")


def test_an_engine_that_is_built_later_is_checked_and_replaced_too(install, model):
    install("tensorrt", lambda graph: graph.arguments["shape"] == LATER_SHAPE)
    install("cuda", lambda _: True)
    backend = selection.open_backend(model)
    found = sample({"depth": depth_of(backend, LATER_SHAPE)[None]})["depth"][0]
    np.testing.assert_allclose(found, right_depth(model, LATER_SHAPE), rtol=0.05)
    assert backend.describe().startswith("tensorrt: ")
    assert backend.describe().endswith("tiny-64x96 on cpu")
    with pytest.raises(PsdError, match="disagrees"):
        depth_of(selection.open_backend(model, "tensorrt"), LATER_SHAPE)


def test_a_model_that_gives_nan_is_blamed_and_not_the_backend(install, model, monkeypatch):
    monkeypatch.setattr(checked, "reference_outputs", lambda _: {"depth": np.full((1, 2, 2), np.nan)})
    install("cuda", lambda _: False)
    with pytest.raises(PsdError, match="its weights are bad"):
        selection.open_backend(model, "cuda")


def test_the_shipped_model_passes_in_its_fastest_precision(standard):
    assert len(standard.backend.checks) >= len(standard.spec.input_shapes)
    assert [check for check in standard.backend.checks if check.faults] == []


def test_doctor_runs_every_backend_and_tabulates_each_attempt(install, tiny_model, capsys):
    def table(status):
        assert main(["doctor", "--run", "--model", str(tiny_model)]) == status
        lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("| tiny")]
        return [[cell.strip() for cell in line.split("|")[2:-1]] for line in lines]

    def crash(_):
        raise ValueError("an unforeseen\nerror")

    install("tensorrt", lambda graph: not graph.precise)
    wrong, right, processor = table(0)
    assert wrong == ["tensorrt", "FP16", "0.1000", "0.0000", "0.0000", "DISAGREES: depth differs by 0.10 (limit 0.06)"]
    assert (right[1], right[-1], processor[0], processor[-1]) == ("FP32", "agrees", "cpu", "agrees")
    install("cuda", crash)
    assert [row[-1] for row in table(1)[2:]] == ["FAILS: an unforeseen error", "agrees"]


def test_doctor_runs_only_the_backend_that_is_named(install, tiny_model, capsys):
    install("cuda", lambda _: True)  # which would fail in every precision
    arguments = ["doctor", "--run", "--model", str(tiny_model), "--backend"]
    assert main([*arguments, "cpu"]) == 0
    assert [line.split("|")[2].strip() for line in capsys.readouterr().out.splitlines() if "| tiny" in line] == ["cpu"]
    assert main([*arguments, "cdua"]) != 0
    assert "backend 'cdua' cannot be run here" in capsys.readouterr().err


def test_cuda_checks_a_model_without_graphs_and_needs_no_exporter(model, tmp_path, monkeypatch):
    class OnTheProcessor(cuda.CudaBackend):
        def _load_unchecked(self, graph):
            module, factor = graph.module(half=False), 1 if graph.precise else 1.1
            return lambda images: {name: x.numpy() * factor for name, x in module(torch.from_numpy(images)).items()}

    write_weights(bare := tmp_path / "bare.safetensors", HEADER_KEY, model.stored(), recipe=model.recipe, training={})
    monkeypatch.setattr(export, "can_trace", lambda: False)
    backend = OnTheProcessor(Checkpoint.open(bare), features=True)
    backend.load_shapes(SHAPE)
    assert [(check.precision, bool(check.faults)) for check in backend.checks] == [("FP16", True), ("FP32", False)]
