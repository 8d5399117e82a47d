import numpy as np
import pytest
import torch
import yaml

from psd_perception.cli.main import main
from psd_perception.data.nyuv2 import Nyuv2
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.graph import load_network
from psd_perception.training import loop
from psd_perception.training.batches import Batches
from psd_perception.training.losses import task_losses
from psd_perception.training.recipe import Recipe
from support import TINY_NETWORK, write_nyuv2


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_nyuv2(tmp_path_factory.mktemp("nyuv2"))


def train(data, out, steps, **schedule):
    schedule = {"steps": steps, "batch_size": 2, "pretrained": False, "frozen_layers": 0, **schedule}
    recipe = out.with_suffix(".yaml")
    recipe.write_text(yaml.safe_dump({"network": TINY_NETWORK, "schedule": schedule}))
    return main(["train", str(recipe), "--data", str(data), "--out", str(out), "--precision", "fp32"])


def test_training_learns_every_task(data, tmp_path):
    assert train(data, tmp_path / "run", 120, learning_rate=0.005) == 0
    checkpoint = Checkpoint.open(tmp_path / "run/model.safetensors")
    recipe = Recipe.parse(checkpoint.recipe, "model")
    batches = [Batches(Nyuv2(data, "train"), recipe)[number] for number in range(1000, 1008)]

    def losses(network):
        each = [list(task_losses(network(b["image"]), b, torch.ones(3)).values()) for b in batches]
        return torch.tensor(each).mean(0)

    untrained = loop.PsdNetwork(recipe.network).eval().requires_grad_(False)
    assert (losses(load_network(checkpoint)) < 0.7 * losses(untrained)).all()
    assert checkpoint.training["steps"] == 120
    assert Recipe.parse(yaml.safe_load((tmp_path / "run/resolved.yaml").read_text()), "resolved") == recipe


def test_a_run_that_is_stopped_resumes_to_the_same_weights(data, tmp_path, monkeypatch, capsys):
    assert train(data, tmp_path / "whole", 5) == 0
    save_state = loop.save_state

    def save_and_stop(*arguments):
        save_state(*arguments)
        if arguments[-1].step == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", 0)
    monkeypatch.setattr(loop, "save_state", save_and_stop)
    assert train(data, tmp_path / "stopped", 5) == 130
    assert train(data, tmp_path / "stopped", 5, seed=1) == 1
    assert "holds a run with other settings" in capsys.readouterr().err
    assert train(data, tmp_path / "stopped", 5) == 0
    whole, resumed = (Checkpoint.open(tmp_path / run / "model.safetensors").weights() for run in ("whole", "stopped"))
    for name in whole:
        np.testing.assert_allclose(resumed[name], whole[name], atol=1e-6, err_msg=name)


def test_a_misspelt_setting_suggests_the_nearest(data, tmp_path, capsys):
    assert train(data, tmp_path / "run", 1, learnig_rate=0.1) == 1
    assert "schedule: unknown setting 'learnig_rate'; did you mean 'learning_rate'?" in capsys.readouterr().err


def test_a_batch_without_ground_truth_teaches_nothing():
    scales = [
        {
            task: torch.randn(1, n, side, side, requires_grad=True)
            for task, n in [("depth", 2), ("labels", 3), ("normals", 3)]
        }
        for side in (2, 4, 8)
    ]
    nothing = torch.full((1, 3, 16, 16), torch.nan)
    batch = {"depth": nothing[:, :1], "normals": nothing, "labels": torch.zeros(1, 16, 16, dtype=torch.long)}
    total = sum(task_losses(scales, batch, torch.ones(3)).values())
    total.backward()
    assert total == 0
    assert not any(x.grad.any() for scale in scales for x in scale.values())
