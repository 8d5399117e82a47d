"""`psd eval`, `psd convert`, and `psd infer` on sequences."""

import json
import re

import pytest
from rosbags.convert import convert
from rosbags.highlevel import AnyReader

from psd_perception import Pipeline, PsdError
from psd_perception.cli.main import main
from psd_perception.geometry.rigid import to_pose
from psd_perception.outputs.topics import TOPICS
from support import Scene, texture, write_bag, write_nyuv2, write_tum

FLOOR = "--floor-plane=0,0,-1,0"


@pytest.fixture(scope="module")
def tum(tmp_path_factory):
    return write_tum(tmp_path_factory.mktemp("walk"))


@pytest.fixture(scope="module")
def bag(tum, tmp_path_factory):
    path = tmp_path_factory.mktemp("bags") / "walk"
    assert main(["convert", str(tum), "--out", str(path), FLOOR]) == 0
    return path


@pytest.fixture(scope="module")
def folder_figures(tum, tiny_model, tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    assert main(["eval", str(tum), FLOOR, "--out", str(out), "--model", str(tiny_model)]) == 0
    return json.loads((out / "report.json").read_text())["figures"]


@pytest.fixture
def psd(tiny_model):
    return lambda *words: main([*map(str, words), "--model", str(tiny_model)])


@pytest.fixture
def evaluate(psd, tmp_path):
    def run(source, *options, status=0):
        assert psd("eval", source, "--out", tmp_path / "report", "--overwrite", *options) == status
        return json.loads((tmp_path / "report/report.json").read_text())

    return run


@pytest.mark.parametrize(
    ("name", "storage", "compression", "mode"),
    [("a", "mcap", "zstd", "message"), ("b", "sqlite3", "zstd", "file"), ("c.bag", "sqlite3", "lz4", "file")],
)
def test_every_kind_of_bag_scores_as_its_folder_does(
    evaluate, folder_figures, bag, tmp_path, name, storage, compression, mode
):
    convert([bag], tmp_path / name, storage, 8, compression, mode, None, None, [], [], [], [])
    figures = evaluate(tmp_path / name, "--base-frame", "floor")["figures"]
    assert figures["frames_with_truth"] == 6
    for figure in ("abs_rel", "scale_spread", "reprojection_error", "label_flicker"):
        assert figures[figure] == pytest.approx(folder_figures[figure], abs=1e-3)


def test_the_report_is_self_contained_and_keeps_names_as_text(evaluate, tmp_path):
    bag = write_bag(tmp_path / "<b>bold", [("/<script>/image", 1 + i / 10, texture(120, 160)) for i in range(3)])
    report = evaluate(bag, "--hfov-deg", 60)
    assert {"latency_ms", "depth_jitter"} < set(report["figures"])
    assert "abs_rel" not in report["figures"]
    page = (tmp_path / "report/report.html").read_text()
    assert "&lt;script&gt;" in page
    assert not re.search("<script|<b>", page)
    assert {source[:11] for source in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:image/"}


def test_requirements_set_the_exit_status(evaluate, psd, tum, tmp_path, capsys):
    evaluate(tum, "--require", "frames>=6", "--require", "abs_rel < 100")
    report = evaluate(tum, "--require", "abs_rel<0.0001", "--require", "ate<1", status=3)
    assert [(check["met"], check["value"] is None) for check in report["requirements"]] == [
        (False, False),
        (False, True),
    ]
    assert psd("eval", tum, "--out", tmp_path / "new", "--require", "absrel<1") == 1
    assert "did you mean 'abs_rel'?" in capsys.readouterr().err
    assert psd("eval", tum, "--out", tmp_path / "report") == 1


def test_labelled_frames_are_scored_on_every_task(evaluate, tmp_path):
    report = evaluate(write_nyuv2(tmp_path / "nyuv2"))
    assert {"rmse", "miou", "normal_mean", "confidence_gain", "false_obstacles"} < set(report["figures"])
    assert set(report["class_iou"]) == {"wall", "floor"}


def test_a_frame_that_is_not_in_the_bag_is_named(psd, bag, tmp_path, capsys):
    assert psd("eval", bag, "--out", tmp_path, "--base-frame", "base_link") == 1
    assert "'base_link' (the recording's frames: camera_optical_frame, floor, world)" in capsys.readouterr().err


def test_odd_frames_do_not_end_an_evaluation(evaluate, tmp_path, monkeypatch):
    folder, infer = write_tum(tmp_path / "walk"), Pipeline.infer
    poses = (folder / "groundtruth.txt").read_text().splitlines()
    for index in (0, 3):
        poses[index] = " ".join([poses[index].split()[0], *map(str, to_pose(Scene.pose(pitch=-1.1)))])
    (folder / "groundtruth.txt").write_text("\n".join(poses))
    (folder / "depth/100.200000.png").write_text("no image")

    def overflow_once(pipeline, frame):
        if frame.name == "100.400000":
            raise PsdError("an overflow")
        return infer(pipeline, frame)

    monkeypatch.setattr(Pipeline, "infer", overflow_once)
    report = evaluate(folder, FLOOR)
    assert [report["figures"][name] for name in ("frames", "frames_skipped", "frames_with_truth")] == [5, 1, 4]
    assert report["skipped"] == ["100.400000: an overflow"]


def test_a_bag_is_a_sequence_and_a_folder_only_on_request(psd, tum, bag, tmp_path):
    def last_depth(name, source, *options):
        assert psd("infer", source, "--out", tmp_path / name, *options) == 0
        return max((tmp_path / name / "depth").iterdir()).read_bytes()

    alone, steadied = last_depth("a", tum), last_depth("b", tum, "--sequence")
    assert alone != steadied
    assert (last_depth("c", bag), last_depth("d", bag, "--no-sequence")) == (steadied, alone)


def test_infer_writes_the_topics_to_a_new_bag(psd, bag, tmp_path, capsys):
    assert psd("infer", bag, "--bag", tmp_path / "all", "--base-frame", "floor") == 0
    assert psd("infer", bag, "--bag", tmp_path / "some", "--bag-topics", "rgbd/") == 0
    with AnyReader([tmp_path / "all"]) as everything, AnyReader([tmp_path / "some"]) as some:
        counts = {name: topic.msgcount for name, topic in everything.topics.items()}
        assert counts == {**{f"/psd/{topic.name}": 6 for topic in TOPICS}, "/tf": 6, "/psd/labels/label_info": 1}
        assert sum(name.startswith("/psd/rgbd/") for name in some.topics) == len(some.topics) - 1 == 3
        assert everything.start_time == 100 * 10**9
    assert psd("infer", bag, "--bag", tmp_path / "all") == 1
    assert "never overwritten" in capsys.readouterr().err


def test_a_conversion_that_fails_leaves_no_bag(tmp_path):
    folder = write_tum(tmp_path / "walk", 3)
    max((folder / "rgb").iterdir()).write_text("no image")
    assert main(["convert", str(folder), "--out", str(tmp_path / "bag")]) == 1
    assert list(tmp_path.iterdir()) == [folder]
