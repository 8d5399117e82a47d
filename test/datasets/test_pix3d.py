import json

import numpy as np

from psd_perception.datasets.shapes.pix3d import Pix3d
from psd_perception.network.scene.spec import SceneSpec
from support import TINY_SCENE, bench, texture, write_image


def test_an_entry_whose_mask_has_another_size_is_left_out_by_name(tmp_path, caplog):
    bench(0.3).export(tmp_path / "model.obj")
    entries = []
    for name, mask_shape, focal_mm in (("odd", (64, 48), 16), ("good", (48, 64), 32)):
        write_image(tmp_path / f"{name}.jpg", texture(48, 64))
        write_image(tmp_path / f"{name}.png", np.full(mask_shape, 255, np.uint8))
        pose = {"focal_length": focal_mm, "rot_mat": np.eye(3).tolist(), "trans_mat": [0, 0, 3]}
        entries.append({"img": f"{name}.jpg", "mask": f"{name}.png", "model": "model.obj", "category": "box", **pose})
    (tmp_path / "pix3d.json").write_text(json.dumps(entries))
    shapes = Pix3d(tmp_path, "train", SceneSpec(**TINY_SCENE, classes=["wall", "box"], feature_channels=8))
    assert shapes.kinds == ["box"]
    assert shapes.view(0, np.random.default_rng(0)).camera.fx == 64
    assert "odd.jpg" in caplog.text
