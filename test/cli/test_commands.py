import json

import cv2
import numpy as np
import onnx
import pytest

from psd_perception.cli.main import main
from psd_perception.evaluation.speed.agreement import disagreement, run_eagerly
from psd_perception.geometry.camera import Camera
from psd_perception.runtime.backends.engine_builder import build_engine
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.graph import InferenceGraph
from psd_perception.runtime.selection import open_backend
from support import texture, write_bag, write_calibration, write_image

CAMERA = Camera.centred(160, 120, 130)


@pytest.fixture
def images(tmp_path):
    for number in (1, 2):
        write_image(tmp_path / "images" / f"{number}.5.png", texture(120, 160, number))
    return tmp_path / "images"


@pytest.fixture
def infer(tiny_model, tmp_path):
    def run(source, *options, out="out"):
        return main(
            ["infer", str(source), "--out", str(tmp_path / out), "--model", str(tiny_model), *map(str, options)]
        )

    return run


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_infer_writes_each_result_under_the_inputs_name(infer, images, tmp_path):
    calibration = write_calibration(tmp_path / "camera.yaml", CAMERA)
    assert infer(images, "--calibration", calibration, "--overlay", "--ply", "--confidence") == 0
    out = tmp_path / "out"
    kinds = {"confidence": "png", "depth": "png", "labels": "png", "normals": "npy", "overlay": "png", "points": "ply"}
    assert files_in(out) == [f"{kind}/{n}.5.{suffix}" for kind, suffix in kinds.items() for n in (1, 2)]
    depth, labels = (cv2.imread(str(out / kind / "1.5.png"), cv2.IMREAD_UNCHANGED) for kind in ("depth", "labels"))
    assert (depth.shape, depth.dtype, labels.dtype) == ((120, 160), np.uint16, np.uint8)
    assert depth.all()
    assert set(np.unique(labels)) <= {1, 2, 3}
    assert np.load(out / "normals/1.5.npy").shape == (120, 160, 3)


def test_a_bag_gives_the_same_as_its_images(infer, images, tmp_path):
    bag = write_bag(tmp_path / "drive", [("/camera_info", 1, CAMERA), ("/image", 1, texture(120, 160, 1))])
    assert infer(bag, out="bag") == 0
    assert infer(images / "1.5.png", "--calibration", write_calibration(tmp_path / "camera.yaml", CAMERA)) == 0
    assert (tmp_path / "bag/depth/drive_000000.png").read_bytes() == (tmp_path / "out/depth/1.5.png").read_bytes()


def test_without_intrinsics_infer_writes_labels_and_says_why(infer, images, tmp_path, capsys):
    assert infer(images) == 0
    assert files_in(tmp_path / "out") == ["labels/1.5.png", "labels/2.5.png"]
    assert "depth needs --calibration or --hfov-deg" in capsys.readouterr().err


def test_a_bad_frame_fails_the_command_and_loses_no_other(infer, images, tmp_path, capsys):
    (images / "2.0.jpg").write_text("no image")
    assert infer(images, "--hfov-deg", 60) == 1
    assert files_in(tmp_path / "out/depth") == ["1.5.png", "2.5.png"]
    assert "2.0.jpg" in capsys.readouterr().err


def test_a_result_that_cannot_be_written_ends_the_run(infer, images, tmp_path, capsys):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/depth").touch()
    assert infer(images, "--hfov-deg", 60) == 1
    errors = capsys.readouterr().err
    assert "out/depth" in errors
    assert "skipped" not in errors


def test_earlier_results_are_replaced_only_on_request(infer, images, tmp_path, capsys):
    assert infer(images, "--hfov-deg", 60) == 0
    first = (tmp_path / "out/depth/1.5.png").read_bytes()
    assert infer(images, "--hfov-deg", 80) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert (tmp_path / "out/depth/1.5.png").read_bytes() == first
    assert infer(images, "--hfov-deg", 80, "--overwrite") == 0
    assert (tmp_path / "out/depth/1.5.png").read_bytes() != first


def test_doctor_reports_backends_and_models(tmp_path, capsys):
    assert main(["doctor"]) == 0
    lines = {line[:18].strip(): line[19:] for line in capsys.readouterr().out.splitlines()}
    assert lines["backend cpu"].startswith("ok: OpenVINO")
    assert lines["model standard"].startswith("ok: depth, labels, normals")
    assert main(["doctor", "--model", str(tmp_path / "gone")]) == 1


def test_export_builds_ahead_of_time(tiny_model, images, infer, monkeypatch):
    assert main(["export", "--model", str(tiny_model), "--backend", "cpu"]) == 0
    monkeypatch.delattr("psd_perception.runtime.backends.cpu.export_onnx")
    assert infer(images, "--backend", "cpu") == 0


def test_an_int8_model_agrees_with_its_original_and_exports_standard_onnx(tiny_model, images, tmp_path, capsys):
    command = ["export", "--model", str(tiny_model), "--int8", str(images), str(tmp_path / "int8")]
    assert [main(command), main(command)] == [0, 1]
    assert "int8 exists" in capsys.readouterr().err
    calibrated, image = Checkpoint.open(tmp_path / "int8"), texture(64, 96, 5)
    expected = run_eagerly(InferenceGraph(Checkpoint.open(tiny_model), (64, 96)), image)
    assert max(disagreement(open_backend(calibrated, "cpu", "int8").run(image), expected).values()) < 0.05

    # This graph is the float one with quantisers added, so one slow export checks the operators of both.
    assert main(["export", "--model", str(tmp_path / "int8"), "--precision", "int8", "--onnx", str(tmp_path)]) == 0
    graph = onnx.load(tmp_path / "int8-96x64-fp16-int8.onnx")
    onnx.checker.check_model(graph)
    assert {node.domain for node in graph.graph.node} == {""}
    assert (
        [node.op_type for node in graph.graph.node].count("QuantizeLinear") == len(calibrated.input_peaks()) == 13 + 18
    )
    assert build_engine(pytest.importorskip("tensorrt_rtx"), graph.SerializeToString())


def test_bench_times_each_stage_beside_the_peer(tiny_model, images, capsys, monkeypatch):
    transformers = pytest.importorskip("transformers")
    from psd_perception.evaluation.speed import benchmark

    # Exporting the peer is most of this test, so it has a third of its layers, and one graph serves for both sizes.
    shallow = transformers.DepthAnythingConfig()
    shallow.backbone_config.num_hidden_layers = 4
    shallow.backbone_config.out_indices = [1, 2, 3, 4]
    monkeypatch.setattr("transformers.DepthAnythingConfig", lambda: shallow)
    prepare_peer, peers = benchmark.prepare_peer, []

    def prepare_once(backend, _, image):
        peers.append(peers[0] if peers else prepare_peer(backend, (64, 96), image))
        return peers[0]

    monkeypatch.setattr(benchmark, "prepare_peer", prepare_once)
    assert main(["bench", str(images), "--model", str(tiny_model), "--rounds", "2", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    medians = {name.strip(): times["median"] for name, times in report["milliseconds"].items()}
    assert {"resize and network", "full-size normals", "cloud", "with the literal equations"} < set(medians)
    expected = medians["Depth Anything V2 Small, network alone"] / medians["whole pipeline"]
    assert report["figures"]["pipeline_against_peer"] == pytest.approx(expected)
    assert {"cold_start_s", "warm_start_s", "warm_peak_memory_mb"} < set(report["figures"])


def test_help_loads_no_heavy_library(run_python):
    code = "import sys, psd_perception.cli.main; print({'numpy', 'torch', 'cv2', 'pydantic'} & set(sys.modules))"
    assert run_python(code) == "set()\n"
