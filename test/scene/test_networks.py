import numpy as np
import pytest
import torch

from psd_perception.geometry.mesh import sphere
from psd_perception.network.scene.mesh import Template, look_up
from psd_perception.network.scene.objects import Relation
from psd_perception.network.scene.spec import VOLUME_REACH
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.runtime.backends.engine_builder import build_engine
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.export import export_onnx
from psd_perception.runtime.scene_checkpoint import SceneCheckpoint
from psd_perception.training.recipe import recipe_values
from psd_perception.training.scene.losses import is_on_surface
from psd_perception.training.scene.recipe import scene_recipe
from psd_perception.training.scene.shapes import local_spacing
from support import ROOT


def test_an_object_attends_to_the_others_that_are_present_and_to_nothing_else():
    torch.manual_seed(0)
    relation, x, rectangles = Relation(), torch.randn(1, 4, 256), torch.rand(1, 4, 4)
    torch.nn.init.normal_(relation.out.weight)
    present, changed, moved = torch.tensor([[1.0, 1, 1, 0]]), x.clone(), rectangles.clone()
    changed[0, 3], moved[0, 2, 0] = 5, 9
    first = relation(x, rectangles, present)[0, 0]
    torch.testing.assert_close(relation(changed, rectangles, present)[0, 0], first)
    assert not torch.allclose(relation(x, moved, present)[0, 0], first, atol=1e-2)
    assert not relation(x, rectangles, torch.tensor([[1.0, 0, 0, 0]]))[0, 0].any()


def test_looking_up_a_volume_is_trilinear():
    torch.manual_seed(0)
    volume, points = torch.randn(2, 3, 16, 16, 16), torch.rand(2, 3, 500) - 0.5
    grid = points.flip(1).mT[:, None, None] / VOLUME_REACH
    expected = torch.nn.functional.grid_sample(volume, grid, align_corners=True)[:, :, 0, 0]
    torch.testing.assert_close(look_up(volume, points), expected, atol=1e-3, rtol=0)


def test_a_cut_has_a_rim_and_only_that_is_smoothed():
    template = Template(2)
    assert not template.rim(torch.ones(1, len(template.faces))).any()
    rim = template.rim((template.faces != 20).all(1).float()[None])
    ring = sorted(set(template.faces[(template.faces == 20).any(1)].flatten().tolist()) - {20})
    assert rim[0].sum(1).nonzero()[:, 0].tolist() == ring
    assert rim[0, ring].sum(1).tolist() == [2] * 6
    assert template.kinks(template.vertices[None], rim)[0].any(1).nonzero()[:, 0].tolist() == ring


def test_what_counts_as_on_the_surface_follows_its_density():
    rng = np.random.default_rng(0)
    surface = np.concatenate([sphere(2).sample(3000, rng), sphere(2).sample(60, rng) + np.array([5, 0, 0])])
    points = torch.tensor([[[0, 0, 0.62], [5, 0, 0.62]]], dtype=torch.float64)
    spacing = torch.from_numpy(local_spacing(surface))[None]
    assert is_on_surface(points, torch.from_numpy(surface)[None], spacing).tolist() == [[False, True]]


def test_the_shipped_scene_model_is_for_standard_and_has_its_recipe():
    shipped = SceneCheckpoint.open_for(Checkpoint.open("standard"))
    recipe = scene_recipe(recipe_values(str(ROOT / "config/recipes/scene_standard.yaml")), "recipe")
    assert shipped.recipe == recipe.model_dump(mode="json")


@pytest.mark.parametrize(
    ("name", "kind"),
    [("chairDesk", "chair"), ("cabinetBedDrawer", "night stand"), ("loungeSofa", "sofa"), ("lamp", None)],
)
def test_a_mesh_files_name_tells_its_kind(name, kind):
    assert SceneCheckpoint.open().spec.kind_of_shape(name) == kind


@pytest.mark.parametrize("backend", ["cpu", "cuda", "compiled", "tensorrt"])
@pytest.mark.parametrize("part", [0, 1], ids=["placing", "mesh"])
def test_the_shipped_graphs_agree_with_torch(tiny_model, part, backend):
    if backend != "cpu" and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")
    if backend == "tensorrt":
        pytest.importorskip("tensorrt")
    graph, rng = SceneCheckpoint.open().graphs()[part], np.random.default_rng(0)
    inputs = [rng.uniform(0.2, 1, shape).astype(np.float32) for shape, _ in graph.inputs.values()]
    if part == 0:
        inputs[-1] = inputs[-1].round()
    outputs = Pipeline.open(tiny_model, backend).backend.load(graph)(*inputs)
    for name, expected in graph.module(half=False)(*map(torch.from_numpy, inputs)).items():
        # A logit at the threshold may fall either way.
        assert np.isclose(outputs[name], expected, atol=2e-3).mean() > 0.99, name


@pytest.mark.parametrize("part", [0, 1], ids=["placing", "mesh"])
def test_tensorrt_builds_them(part):
    trt = pytest.importorskip("tensorrt_rtx")
    assert len(build_engine(trt, export_onnx(SceneCheckpoint.open().graphs()[part], half=True))) > 100_000
