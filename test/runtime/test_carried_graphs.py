"""Model files that carry their graphs: running without torch, upgrading, and graphs that cannot be trusted."""

import lzma
from dataclasses import replace

import numpy as np
import onnx
import pytest
import yaml
from onnx import TensorProto, helper

from psd_perception.cli.main import main
from psd_perception.errors import PsdError
from psd_perception.runtime import traces
from psd_perception.runtime.checkpoint import HEADER_KEY, Checkpoint, save_checkpoint, shipped_models
from psd_perception.runtime.export import export_onnx
from psd_perception.runtime.graph_spec import network_graph_spec
from psd_perception.runtime.scene_checkpoint import SceneCheckpoint
from psd_perception.runtime.weights_file import read_graphs, write_weights
from support import TINY_NETWORK, WITHOUT_TORCH

SHAPE, PART = (64, 96), "96x64"


@pytest.fixture
def without_graphs(tiny_model, tmp_path):
    model = Checkpoint.open(tiny_model)
    save_checkpoint(tmp_path / "old.safetensors", model.weights(), model.recipe, {}, graphs=False)
    return tmp_path / "old.safetensors"


def test_the_shipped_files_carry_every_graph_and_no_second_copy_of_their_weights():
    files = [(SceneCheckpoint.open().path, {"placing", "mesh"})]
    for model in map(Checkpoint.open, shipped_models()):
        files.append((model.path, {network_graph_spec(model, shape).part for shape in model.spec.input_shapes}))
    for path, parts in files:
        assert (packed := read_graphs(path)), f"{path} needs `psd export --upgrade`"
        assert traces.unpack_traces(packed).keys() == parts
        assert len(packed) < 60_000


def test_without_torch_an_old_file_names_the_extra_and_an_unused_gpu_is_reported(
    tiny_model, without_graphs, run_python
):
    printed = run_python(
        f"""{WITHOUT_TORCH}
import logging
from psd_perception import Pipeline, PsdError
from psd_perception.runtime import selection
logging.basicConfig(stream=sys.stdout)
selection.has_nvidia_gpu = lambda: True
print("took", Pipeline.open("{tiny_model}").backend.name)
try:
    Pipeline.open("{without_graphs}", "cpu")
except PsdError as error:
    print(error)
"""
    )
    *warnings, took, refusal = printed.splitlines()
    assert took == "took cpu"
    assert ["the extra `torch`" in line for line in warnings] == [True, True, False]
    assert "GPU is left unused" in warnings[-1]
    assert all(words in refusal for words in ("old.safetensors is of format 1", "the extra `torch`", "--upgrade"))


def test_without_torch_the_doctor_passes_a_file_with_graphs_and_no_other(
    tiny_model, without_graphs, monkeypatch, capsys
):
    monkeypatch.setattr("psd_perception.runtime.export.can_trace", lambda: False)
    assert main(["doctor", "--model", str(tiny_model), "--model", str(without_graphs)]) == 1
    printed = capsys.readouterr().out
    assert f"{tiny_model} ok" in printed
    assert f"{without_graphs} unusable" in printed


def test_an_upgrade_can_pack_the_weights_and_take_another_recipe(without_graphs, tmp_path, capsys):
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump({"network": TINY_NETWORK | {"error_factor": 2}}))
    command = ["export", "--model", str(without_graphs), "--bits", "7", "--recipe", str(tmp_path / "recipe.yaml")]
    assert main(command) == 1
    assert "need --int8 or --upgrade" in capsys.readouterr().err
    assert main([*command, "--upgrade", str(tmp_path / "new")]) == 0
    new = Checkpoint.open(tmp_path / "new")
    assert (new.spec.error_factor, set(traces.unpack_traces(read_graphs(new.path)))) == (2, {PART})
    assert new.path.stat().st_size < 0.3 * without_graphs.stat().st_size

    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump({"network": TINY_NETWORK | {"encoder_depth": 4}}))
    assert main([*command, "--upgrade", str(tmp_path / "misfit")]) == 1
    assert "do not fit its recipe" in capsys.readouterr().err
    assert not (tmp_path / "misfit").exists()


def export_with(graphs, tiny_model, tmp_path):
    model = Checkpoint.open(tiny_model)
    write_weights(tmp_path / "odd", HEADER_KEY, model.stored(), graphs, recipe=model.recipe, training={})
    return export_onnx(network_graph_spec(Checkpoint.open(tmp_path / "odd"), SHAPE))


def external_tensor(folder):
    (folder / "other").write_bytes(b"not for the graph")
    tensor = TensorProto(name="outside", data_type=TensorProto.UINT8, dims=[17], data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="other")
    return tensor


def first(graph, operator):
    return next(node for node in graph.node if node.op_type == operator)


ALTERATIONS = {
    "refers to another file": lambda g, outside: first(g, "Constant").attribute[0].t.CopyFrom(outside),
    "custom:Conv, which is not standard": lambda g, _: setattr(first(g, "Conv"), "domain", "custom"),
    "Plugin, which is not standard": lambda g, _: setattr(first(g, "Conv"), "op_type", "Plugin"),
    "Unrecognized attribute": lambda g, _: first(g, "Conv").attribute.append(helper.make_attribute("plugin", "x")),
    "'body' is not plain data": lambda g, _: g.node[0].attribute.append(
        helper.make_attribute("body", onnx.GraphProto())
    ),
    "not valid": lambda g, outside: (g.initializer.append(outside), first(g, "Conv").input.__setitem__(1, "outside")),
    "does not fit .* 'image'": lambda g, _: setattr(g.input[0].type.tensor_type.shape.dim[1], "dim_value", 2**20),
    "does not fit .* 'extra'": lambda g, _: g.input.append(helper.make_tensor_value_info("extra", 1, [1])),
}


@pytest.mark.parametrize("complaint", ALTERATIONS)
def test_a_graph_that_could_do_more_than_compute_is_refused(complaint, tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trace = traces.unpack_traces(read_graphs(tiny_model))[PART]
    model = onnx.load_from_string(trace.onnx)
    ALTERATIONS[complaint](model.graph, external_tensor(tmp_path))
    with pytest.raises(PsdError, match=f"odd: its graph .*{complaint}"):
        export_with(traces.pack_traces({PART: replace(trace, onnx=model.SerializeToString())}), tiny_model, tmp_path)


def test_damaged_and_oversized_graphs_are_refused(tiny_model, tmp_path, monkeypatch):
    packed = read_graphs(tiny_model)
    no_onnx = traces.pack_traces({PART: traces.Trace(b"\xff\xff", {"depth": np.ones(1)})})
    for graphs in (packed[: len(packed) // 2], b"no graphs", lzma.compress(b"no tensors"), no_onnx):
        with pytest.raises(PsdError, match=r"odd: its graphs? (are damaged|is not valid)"):
            export_with(graphs, tiny_model, tmp_path)
    monkeypatch.setattr(traces, "MOST_UNPACKED_BYTES", 1 << 20)
    swollen = lzma.compress(traces.safetensors.numpy.save({f"{PART}/onnx": np.zeros(2 << 20, np.uint8)}), preset=0)
    with pytest.raises(PsdError, match="over 1 MB"):
        export_with(swollen, tiny_model, tmp_path)
