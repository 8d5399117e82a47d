"""The fast form against the paper's equations, written out with dense matrices."""

import pytest
import torch

from psd_perception.evaluation.speed.literal_diffusion import LiteralDiffusion
from psd_perception.network.diffusion import PatternStructureDiffusion, affinity, series_order
from psd_perception.network.spec import DiffusionSpec


def literal_affinity(x, spec):
    height, width, channels = x.shape
    pixels = x.reshape(-1, channels)
    places = torch.cartesian_prod(torch.arange(height), torch.arange(width))
    in_window = (places[:, None] - places[None]).abs().amax(-1) <= spec.window // 2
    weights = torch.exp(-(pixels[:, None] - pixels[None]).square().mean(-1) / spec.sigma_squared) * in_window
    return weights / weights.sum(1, keepdim=True)


def literal_layer(layer, images):
    """One image for each task."""
    spec, tasks = layer.spec, len(images)
    affinities = [literal_affinity(image, spec) for image in images]
    results = []
    for task, (image, a) in enumerate(zip(images, affinities, strict=True)):
        x = image.flatten(0, 1)
        if spec.within_task:
            states = [x]
            for _ in range(spec.steps):
                states.append(states[-1] + spec.beta * a @ states[-1])
            theta = layer.within_weights[task].flatten(0, 1) / spec.steps
            x = (torch.cat(states[1:], 1) @ theta + layer.within_bias[task]).relu()
        if spec.across_tasks and tasks > 1:
            y = x
            for step in range(1, tasks):
                joint = a * affinities[(task + step) % tasks]
                y = y + layer.across_betas[task, step - 1] * (joint / joint.sum(1, keepdim=True)) @ x
            x = (torch.cat([y, x], 1) @ layer.across_weights[task].flatten(0, 1) + layer.across_bias[task]).relu()
        results.append(x.view(image.shape))
    return torch.stack(results)


def both_forms(spec, tasks):
    """The output and every gradient: (fast, literal) pairs."""
    torch.manual_seed(0)
    layer = PatternStructureDiffusion(tasks, 6, spec).double()
    for parameter in layer.parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    x = torch.randn(tasks, 2, 5, 7, 6, dtype=torch.float64, requires_grad=True)
    probe = torch.randn_like(x)
    forms = layer(x), torch.stack([literal_layer(layer, images) for images in x.unbind(1)], 1)
    results = [[y, *torch.autograd.grad((y * probe).sum(), [x, *layer.parameters()])] for y in forms]
    return list(zip(*results, strict=True))


@pytest.mark.parametrize(
    ("tasks", "settings"),
    [
        (3, {}),
        (2, {}),
        (1, {}),
        (3, {"window": 5}),
        (3, {"within_task": False}),
        (3, {"across_tasks": False}),
        (3, {"steps": 3, "beta": 0.4, "sigma_squared": 0.7}),
    ],
)
def test_the_whole_series_equals_the_equations_in_values_and_gradients(tasks, settings):
    for fast, literal in both_forms(DiffusionSpec(tolerance=0, **settings), tasks):
        torch.testing.assert_close(fast, literal, rtol=1e-5, atol=1e-5)


def test_the_benchmarks_literal_form_is_the_same_layer():
    layer, x = PatternStructureDiffusion(3, 6, DiffusionSpec(tolerance=0)), torch.randn(3, 2, 5, 7, 6)
    for parameter in layer.parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    torch.testing.assert_close(LiteralDiffusion(layer)(x), layer(x), rtol=1e-4, atol=1e-4)


def test_the_default_cut_stays_near_the_equations_in_values_and_gradients():
    errors = [((fast - literal).norm() / literal.norm()).item() for fast, literal in both_forms(DiffusionSpec(), 3)]
    assert 1e-6 < errors[0] < DiffusionSpec().tolerance
    assert max(errors) < 0.1  # a few ReLUs switch, and take their whole gradient with them


@pytest.mark.parametrize(
    ("settings", "order"),
    [({}, 2), ({"tolerance": 1e-3}, 3), ({"tolerance": 0}, 9), ({"beta": 0.5}, 6), ({"steps": 1}, 1)],
)
def test_the_cut_follows_from_beta_and_the_steps(settings, order):
    assert series_order(DiffusionSpec(**settings)) == order


def test_affinity_stops_at_an_edge_and_at_the_border():
    x = torch.zeros(1, 1, 4, 6, 8)
    x[..., 3:, :] = 10
    weights = affinity(x, DiffusionSpec()).view(3, 3, 4, 6)
    torch.testing.assert_close(weights[:, :, 1, 2], torch.tensor([[1.0, 1, 0]] * 3) / 6)
    torch.testing.assert_close(weights[:, :, 0, 0], torch.tensor([[0.0, 0, 0], [0, 1, 1], [0, 1, 1]]) / 4)
