import json

import numpy as np
import pytest
import safetensors.numpy

from psd_perception.errors import PsdError
from psd_perception.runtime.checkpoint import Checkpoint, save_checkpoint
from psd_perception.runtime.graph import load_network
from support import TINY_NETWORK

RECIPE = {"network": TINY_NETWORK}


@pytest.mark.parametrize("bits", [4, 5, 6, 7, 8])
def test_packed_weights_take_their_bits_and_lose_no_more_than_those_must(bits, tmp_path):
    large = (
        np.random.default_rng(0).normal(size=(512, 256)).astype(np.float32)
        * np.logspace(-4, 1, 512, dtype="f4")[:, None]
    )
    large[7] = 0
    weights = {"large": large, "small": np.float32([1e-9, 3.3]), "count": np.array(5)}
    save_checkpoint(tmp_path / "m", weights, RECIPE, {"steps": 3}, bits=bits, graphs=False)
    checkpoint = Checkpoint.open(tmp_path / "m")
    loaded = checkpoint.weights()
    assert checkpoint.path.stat().st_size < (bits + 0.35) / 32 * large.nbytes
    assert ((loaded["large"] - large).std(1) <= 1.9 * large.std(1) / 2**bits + 3e-8).all()
    assert (loaded["small"].tolist(), loaded["count"].shape) == (weights["small"].tolist(), ())
    assert (checkpoint.spec.classes, checkpoint.training) == (("wall", "floor", "box"), {"steps": 3})


def test_files_that_are_no_model_are_refused_by_name(tmp_path, tiny_model):
    newer = {"psd_perception": json.dumps({"format_version": 99})}
    for content, cause in [
        (tiny_model.read_bytes()[:-1000], "cut short"),
        (b"\x80\x02}q\x00.", "not a safetensors file"),
        (safetensors.numpy.save({"a": np.ones(1)}), "no valid recipe"),
        (safetensors.numpy.save({"a": np.ones(1)}, newer), "format version 99"),
    ]:
        (tmp_path / "bad.safetensors").write_bytes(content)
        with pytest.raises(PsdError, match=f"bad.safetensors .*{cause}"):
            Checkpoint.open(tmp_path / "bad.safetensors")
    with pytest.raises(PsdError, match=r"nor a shipped model \(.*standard"):
        Checkpoint.open("standart")


def test_missing_weights_are_never_left_random_and_the_others_are_saved(tmp_path, tiny_model, caplog):
    weights = Checkpoint.open(tiny_model).weights()
    del weights["stages.2.heads.depth.weight"]
    save_checkpoint(tmp_path / "m", weights, RECIPE, {})
    assert "has its weights but no graphs" in caplog.text
    assert Checkpoint.open(tmp_path / "m").weights().keys() == weights.keys()
    with pytest.raises(PsdError, match="do not fit its recipe"):
        load_network(Checkpoint.open(tmp_path / "m"))
