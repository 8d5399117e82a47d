import json

import numpy as np
import pytest
import trimesh
from slam_support import CAMERA, papered_room, walk

from psd_perception.cli.main import main
from psd_perception.geometry.rigid import to_pose
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.pipeline.settings import PipelineSettings
from support import ScriptedBackend, write_calibration, write_image

# A new keyframe can shift the path by 3 cm, so the walk must be long enough for the scale to outweigh that.
FRAMES, TOO_FAR = 18, 1.25


def test_each_depth_is_scored_without_scale_and_the_map_is_level(vocabulary, tmp_path, monkeypatch):
    pytest.importorskip("evo")
    pytest.importorskip("open3d")
    room, answers, lists = papered_room(), [], {"rgb": "", "depth": "", "groundtruth": ""}
    for index in range(FRAMES):
        stamp, (image, depth, _, _) = 100 + index / 10, room.render(CAMERA, walk(index))
        for kind, content in (("rgb", image), ("depth", np.rint(depth * 5000).astype(np.uint16))):
            lists[kind] += f"{stamp} {write_image(tmp_path / kind / f'{index}.png', content)}\n"
        lists["groundtruth"] += f"{stamp} {' '.join(map(str, to_pose(walk(index))))}\n"
        _, depth, labels, _ = room.render(CAMERA.resized(192, 144), walk(index))
        answers.append({"depth": depth * np.float32(TOO_FAR), "labels": labels.astype(np.int32)})
    for name, text in lists.items():
        (tmp_path / f"{name}.txt").write_text(text)
    write_calibration(tmp_path / "camera.yaml", CAMERA)
    pipeline = Pipeline(ScriptedBackend(lambda _: answers.pop(0)), PipelineSettings(stabilise=False))
    monkeypatch.setattr("psd_perception.cli.eval.open_pipeline", lambda _: pipeline)

    assert main(["eval", str(tmp_path), "--slam", "--vocabulary", str(vocabulary), "--out", str(tmp_path / "out")]) == 0
    report = json.loads((tmp_path / "out/report.json").read_text())
    figures, spread = report["figures"], np.sqrt(np.var(report["paths"]["sensor"]["true"], axis=0).sum())
    assert figures["sensor_ate"] < 0.1 * spread
    assert figures["ate"] == pytest.approx((TOO_FAR - 1) * spread, rel=0.35)
    assert report["single_frame"]["ate"] == pytest.approx(figures["ate"], rel=0.35)
    assert figures["monocular_scaled_ate"] < 0.2 * spread < figures["monocular_ate"]
    assert (figures["lost_frames"], figures["sensor_lost_frames"]) == (0, 0)
    assert "on the true depth" in (tmp_path / "out/report.html").read_text()
    cloud = trimesh.load(tmp_path / "out/map.ply").metadata["_ply_raw"]["vertex"]["data"]
    floor = cloud[cloud["label"] == 2]
    assert len(floor) > 500
    assert np.quantile(np.abs(floor["z"]), 0.9) < 0.05
