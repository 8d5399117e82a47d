import numpy as np
import onnx
import pytest
import torch

from psd_perception.runtime import onnx_writer
from psd_perception.runtime.assembly import assemble
from psd_perception.runtime.backends import cpu
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.export import export_onnx
from psd_perception.runtime.graph_spec import network_graph_spec
from psd_perception.runtime.int8_calibration import calibrate


class Layers(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.conv = torch.nn.Linear(8, 16), torch.nn.Conv2d(16, 16, 3, padding=1)
        self.norm = torch.nn.BatchNorm2d(16)
        self.register_buffer("offset", torch.rand(16), persistent=False)

    def forward(self, x):
        x = self.linear(x.to(self.offset.dtype)) + self.offset
        return {"y": self.norm(self.conv(x.permute(0, 3, 1, 2))).float()}


def layers(seed):
    torch.manual_seed(seed)
    module = Layers().eval().requires_grad_(False)
    module.offset.fill_(0.25)
    module.norm.running_var.uniform_(0.5, 2)
    return module


@pytest.mark.parametrize("exporter", ["tracing", "dynamo"])
def test_one_trace_serves_any_weights_in_each_precision(exporter, monkeypatch):
    if exporter == "dynamo":
        pytest.importorskip("torch", minversion="2.6")
        monkeypatch.setattr(onnx_writer, "LAST_TORCH_THAT_TRACES", (0, 0))
    module, x = layers(0), torch.rand(1, 5, 6, 8)
    weights = {name: values.numpy() for name, values in module.state_dict().items()}
    traced = onnx_writer.write_graph(layers(1), {"x": x.numpy()}, ["y"], {name: name for name in weights})
    peaks = calibrate(module, x.numpy())
    for options, tolerance in [(({},), 1e-5), (({}, True), 3e-3), ((peaks,), 0.03), ((peaks, False, True), 0.03)]:
        graph = assemble(traced, weights, {"x": x.shape}, ["y"], *options)
        assert graph.count(b"\x0eQuantizeLinear") == len(options[0])
        run = cpu.make_runner(cpu.compile_onnx(graph, precise=True), ["y"])
        np.testing.assert_allclose(run(x.numpy())["y"], module(x)["y"], atol=tolerance)


def test_the_types_of_an_fp16_graph_fit_as_a_strongly_typed_engine_needs(tiny_model):
    graph = onnx.load_from_string(export_onnx(network_graph_spec(Checkpoint.open(tiny_model), (64, 96)), half=True))
    onnx.checker.check_model(graph, full_check=True)
    assert {weight.data_type for weight in graph.graph.initializer} == {onnx.TensorProto.FLOAT16}
