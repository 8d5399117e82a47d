import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from psd_perception.cli.main import main
from psd_perception.datasets.nyuv2 import Nyuv2Folder
from psd_perception.geometry.camera import Camera
from psd_perception.network.building import build_network
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.graph import load_network
from psd_perception.training import loop, network_trainer
from psd_perception.training.batches import Batches
from psd_perception.training.initial import initial_network
from psd_perception.training.losses import task_losses
from psd_perception.training.precision import choose_precision
from psd_perception.training.recipe import Recipe, load_recipe
from support import ROOT, TINY_NETWORK, Scene, write_nyuv2, write_tum

FINE_TUNE = str(ROOT / "config/recipes/fine_tune.yaml")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_nyuv2(tmp_path_factory.mktemp("nyuv2"))


def command(data, out, steps, **schedule):
    schedule = {"steps": steps, "batch_size": 2, "pretrained": False, "frozen_layers": 0, **schedule}
    recipe = out.with_suffix(".yaml")
    recipe.write_text(yaml.safe_dump({"network": TINY_NETWORK, "schedule": schedule}))
    return ["train", str(recipe), "--data", str(data), "--out", str(out), "--precision", "fp32"]


def weights_of(run):
    return Checkpoint.open(run / "model.safetensors").weights()


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained") / "run"
    assert main(command(data, out, 120, learning_rate=0.005)) == 0
    return Checkpoint.open(out / "model.safetensors")


def test_training_learns_every_task(data, trained):
    recipe = Recipe.parse(trained.recipe, "model")
    batches = [Batches([Nyuv2Folder(data, "train")], recipe)[number] for number in range(1000, 1008)]

    def losses(network):
        each = [list(task_losses(network(b["image"]), b, recipe, torch.ones(3)).values()) for b in batches]
        return torch.tensor(each).mean(0)

    untrained = build_network(recipe.network).eval().requires_grad_(False)
    assert (losses(load_network(trained)) < 0.7 * losses(untrained)).all()


def test_a_student_learns_from_its_teacher_where_there_is_no_truth(data, trained, tmp_path):
    teaching = ["--set", f"teaching={{model: {trained.path}, mixed_share: 1}}"]
    assert main(command(data, tmp_path / "run", 40, learning_rate=0.005, seed=1) + teaching) == 0
    events = EventAccumulator(str(tmp_path / "run")).Reload()
    assert not any(event.value for event in events.Scalars("loss/labels"))
    for name in ("depth", "labels", "normals", "features"):
        losses = [event.value for event in events.Scalars(f"loss/taught_{name}")]
        assert np.mean(losses[-8:]) < 0.9 * np.mean(losses[:8]), name


def test_a_run_keeps_its_settings_curves_and_pictures(trained):
    assert trained.training["steps"] == 120
    assert load_recipe(str(trained.path.with_name("resolved.yaml"))) == Recipe.parse(trained.recipe, "model")
    events = EventAccumulator(str(trained.path.parent)).Reload()
    assert len(events.Scalars("loss/normals")) == 120
    picture = events.Images("prediction above truth")[-1]
    assert (picture.width, picture.height) == (4 * 96, 2 * 64)


def test_a_run_that_is_stopped_resumes_to_the_same_weights(data, tmp_path, monkeypatch, capsys):
    assert main(command(data, tmp_path / "whole", 5)) == 0
    save_state = loop.save_state

    def save_and_stop(*arguments):
        save_state(*arguments)
        if arguments[-1].step == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", 0)
    monkeypatch.setattr(loop, "save_state", save_and_stop)
    assert main(command(data, tmp_path / "stopped", 5)) == 130
    assert main(command(data, tmp_path / "stopped", 5, seed=1)) == 1
    assert "holds a run with other settings" in capsys.readouterr().err
    assert main(command(data, tmp_path / "stopped", 5)) == 0
    whole, resumed = weights_of(tmp_path / "whole"), weights_of(tmp_path / "stopped")
    for name in whole:
        np.testing.assert_allclose(resumed[name], whole[name], atol=1e-6, err_msg=name)


def test_two_processes_learn_what_one_does(data, tmp_path, monkeypatch):
    def run(name):
        # So some frames have several times as many pixels with truth as others.
        options = ["--set", "augmentation.zoom=[0.3, 0.6, 1.3]"]
        return command(data, tmp_path / name, 4, optimiser="sgd", freeze_statistics_at=0) + options

    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    launcher += ["--nproc-per-node=2", "--no-python", "psd"]
    # SIGTERM, unlike subprocess's own timeout, lets the launcher stop a worker that hangs.
    done = subprocess.run(["timeout", "300", *launcher, *run("two")], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("wrote ")) == (0, 1), done.stderr
    assert main(run("one")) == 0
    for task in ("depth", "labels", "normals"):
        one, two = (weights_of(tmp_path / name)[f"stages.0.heads.{task}.weight"] for name in ("one", "two"))
        assert np.linalg.norm(two - one) < 0.001 * np.linalg.norm(one), task  # the heads start at zero


def test_each_process_gets_its_own_part_of_the_same_batch(data):
    recipe, frames = Recipe(network=TINY_NETWORK), [Nyuv2Folder(data, "train")]
    whole = Batches(frames, recipe)[3]["image"]
    assert all(torch.equal(Batches(frames, recipe, rank, 2)[3]["image"], whole[rank::2]) for rank in (0, 1))


def test_fine_tuning_on_a_bag_improves_its_depth_and_keeps_the_labels(trained, tmp_path, monkeypatch):
    assert main(["convert", str(write_tum(tmp_path / "walk")), "--out", str(tmp_path / "bag")]) == 0
    image, depth, _, _ = Scene(wall=3.5).render(Camera.centred(96, 64, 78), Scene.pose())

    def fine_tuned(name):
        options = ["--start", str(trained.path), "--set", "schedule={steps: 100, learning_rate: 0.001, batch_size: 2}"]
        options += ["--data", str(tmp_path / "bag"), "--out", str(tmp_path / name), "--precision", "fp32"]
        assert main(["train", FINE_TUNE, *options]) == 0
        return Checkpoint.open(tmp_path / name / "model.safetensors")

    def predict(model):
        found = load_network(model)(torch.from_numpy(image[None]))[-1]
        error = (found["depth"][0, 0] - torch.from_numpy(depth[::2, ::2]).log()).abs().mean()
        return error, found["labels"].softmax(1)

    (error_before, labels_before), (error, labels) = predict(trained), predict(fine_tuned("kept"))
    assert error < 0.6 * error_before
    monkeypatch.setattr(network_trainer, "LABEL_DRIFT_WEIGHT", 0)
    free_labels = predict(fine_tuned("free"))[1]
    assert (labels - labels_before).abs().mean() < 0.5 * (free_labels - labels_before).abs().mean()


def test_other_classes_get_new_heads_and_keep_the_rest(trained):
    recipe = load_recipe(FINE_TUNE, {"start": str(trained.path), "network.classes": ["floor", "pallet", "rack"]})
    stored, fresh = trained.weights(), initial_network(recipe).state_dict()
    changed = {name for name in stored if not np.array_equal(stored[name], fresh[name])}
    assert changed == {name for name in stored if ".heads.labels." in name}


def test_a_label_past_the_classes_is_named(data, tmp_path, capsys):
    assert main([*command(data, tmp_path / "run", 1), "--set", "network.classes=[floor]"]) == 1
    assert "frame 0000 has label 2, but the recipe lists 1 classes" in capsys.readouterr().err


def test_a_run_never_replaces_the_model_that_it_starts_from(data, trained, capsys):
    assert main([*command(data, trained.path.parent, 1), "--start", str(trained.path)]) == 1
    assert "which it starts from" in capsys.readouterr().err


def test_renders_get_their_share_of_each_batch_however_few_they_are(data):
    class Rendered(Nyuv2Folder):
        exact = True

        def for_training(self, index, truth_stride):
            return replace(super().for_training(index, truth_stride), exact=True)

    rendered = Rendered(data, "train")
    rendered.names = rendered.names[:1]
    recipe = Recipe(network=TINY_NETWORK, schedule={"rendered_share": 0.75})
    batches = Batches([Nyuv2Folder(data, "train"), rendered], recipe)
    assert [batches[number]["exact"].sum() for number in range(3)] == [3, 3, 3]


@pytest.mark.parametrize(("has_bf16", "expected"), [(True, "bf16"), (False, "fp32")])
def test_bf16_is_only_the_default_on_a_processor_that_has_it(monkeypatch, has_bf16, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has_bf16)
    assert (choose_precision("auto"), choose_precision("fp16")) == (expected, "fp16")


def test_a_task_vector_adds_what_another_run_learned(trained, tiny_model):
    vector = {"before": str(tiny_model), "after": str(trained.path), "scale": 0.5}
    halfway = initial_network(load_recipe(FINE_TUNE, {"start": str(tiny_model), "task_vector": vector}))
    before, after = Checkpoint.open(tiny_model).weights(), trained.weights()
    for name, parameter in halfway.named_parameters():
        np.testing.assert_allclose(parameter.detach(), (before[name] + after[name]) / 2, atol=1e-6)


def test_a_run_of_no_steps_writes_the_blend_of_two_models(data, trained, tiny_model, tmp_path):
    vector = f"task_vector={{before: {tiny_model}, after: {trained.path}, scale: 0.25}}"
    run = ["train", FINE_TUNE, "--start", str(tiny_model), "--data", str(data), "--out", str(tmp_path)]
    assert main([*run, "--set", vector, "--set", "schedule.steps=0"]) == 0
    before, after = Checkpoint.open(tiny_model).weights(), trained.weights()
    for name, values in weights_of(tmp_path).items():
        if values.dtype.kind == "f":
            np.testing.assert_allclose(values, 0.75 * before[name] + 0.25 * after[name], atol=1e-5)
