import pytest
import torch

from psd_perception.errors import PsdError
from psd_perception.network.building import build_network
from psd_perception.training.optimiser import make_optimiser, set_rates
from psd_perception.training.recipe import load_recipe, recipe_values
from psd_perception.training.scene.recipe import scene_recipe
from psd_perception.training.teaching import Student
from support import ROOT

RECIPES = ROOT / "config/recipes"


@pytest.mark.parametrize("path", sorted(set(RECIPES.glob("*.yaml")) - {RECIPES / "nyu40.yaml"}), ids=lambda p: p.stem)
def test_a_recipe_saved_on_windows_is_the_same_recipe(path, tmp_path):
    for file in RECIPES.iterdir():
        (tmp_path / file.name).write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    load = (lambda file: scene_recipe(recipe_values(file), file)) if path.stem.startswith("scene") else load_recipe
    assert load(str(tmp_path / path.name)) == load(str(path))


def test_settings_come_from_the_start_model_then_the_base_then_the_file_then_the_command(tiny_model, tmp_path):
    (tmp_path / "base.yaml").write_text("network: {nearest_range: 1}\nschedule: {steps: 5, seed: 5, batch_size: 5}")
    (tmp_path / "own.yaml").write_text("extends: base.yaml\nschedule: {steps: 6, seed: 6, learning_rate: 1e-4}")
    recipe = load_recipe(str(tmp_path / "own.yaml"), {"schedule.seed": 7, "start": str(tiny_model)})
    assert (recipe.network.encoder_depth, recipe.network.nearest_range, recipe.schedule.learning_rate) == (3, 1, 1e-4)
    assert (recipe.schedule.batch_size, recipe.schedule.steps, recipe.schedule.seed) == (5, 6, 7)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is not a recipe"),
        ("extends: own.yaml", "extends itself"),
        ("format_version: 2\nnetwork: {tasks: [depth]}", "format_version"),
        ("network: {tasks: [depth], encoder: resnet18, input_shapes: [[48, 64]]}", "multiples of 32"),
        ("network: {tasks: [depth], architecture: correction}", r"not one of timm's swin_\*"),
        ("network: {tasks: [depth]}\nschedule: {learnig_rate: 1}", "did you mean 'learning_rate'"),
    ],
)
def test_a_bad_recipe_is_refused_by_name(text, cause, tmp_path):
    (tmp_path / "own.yaml").write_text(text)
    with pytest.raises(PsdError, match=f"own.yaml.*{cause}"):
        load_recipe(str(tmp_path / "own.yaml"))


def test_the_psd_papers_rates():
    recipe = load_recipe(str(RECIPES / "psd_resnet18.yaml"))
    optimiser = make_optimiser(Student(build_network(recipe.network), None), recipe.schedule)
    assert isinstance(optimiser, torch.optim.SGD)
    for done, rates in ((0.5, [1e-4, 1e-2]), (0.7, [1e-5, 1e-2])):
        set_rates(optimiser, recipe.schedule, done)
        assert sorted({group["lr"] for group in optimiser.param_groups}) == pytest.approx(rates)
