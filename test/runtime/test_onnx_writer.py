import numpy as np
import onnx
import pytest
import torch

from psd_perception.runtime import onnx_writer
from psd_perception.runtime.backends import cpu
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.graph_spec import network_graph_spec
from psd_perception.runtime.int8 import Int8Linear


class Layer(Int8Linear):
    def forward(self, x):
        return {"y": super().forward(x)}


@pytest.mark.parametrize("exporter", ["tracing", "dynamo"])
def test_both_exporters_write_int8_as_torch_computes_it(exporter, tmp_path, monkeypatch):
    if exporter == "dynamo":
        pytest.importorskip("torch", minversion="2.6")
        monkeypatch.setattr(onnx_writer, "LAST_TORCH_THAT_TRACES", (0, 0))
    torch.manual_seed(0)
    linear = torch.nn.Linear(16, 8).requires_grad_(False)
    linear.weight[:, ::2] = 0  # without VNNI, the sum of two neighbouring products can saturate
    layer, x = Layer(linear, torch.ones(16)).eval(), torch.rand(4, 16)
    onnx_writer.write_graph(layer, {"x": x.numpy()}, ["y"], tmp_path / "graph")
    assert "QuantizeLinear" in {node.op_type for node in onnx.load(tmp_path / "graph").graph.node}
    run = cpu.make_runner(cpu.compile_onnx((tmp_path / "graph").read_bytes(), precise=True), ["y"])
    np.testing.assert_allclose(run(x.numpy())["y"], layer(x)["y"], atol=0.02)


def test_the_types_of_an_fp16_graph_fit_as_a_strongly_typed_engine_needs(tiny_model, tmp_path):
    graph = network_graph_spec(Checkpoint.open(tiny_model), (64, 96))
    onnx_writer.write_graph(graph.module(half=True), graph.examples(), graph.outputs, tmp_path / "graph")
    onnx.checker.check_model(onnx.load(tmp_path / "graph"), full_check=True)
