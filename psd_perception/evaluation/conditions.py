"""A data set's frames as a robot's camera might have taken them, each with its truth."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import cv2
import numpy as np
from tqdm import tqdm

from psd_perception.datasets.data_set import DataSet
from psd_perception.datasets.reprojection import render
from psd_perception.datasets.sample import Sample
from psd_perception.datasets.viewpoints import moved_view, rotation
from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.settings import describe_unknown

Condition = Callable[[Sample, np.random.Generator], Sample | None]


def _cropped(sample: Sample, width: int, height: int) -> Sample:
    camera = sample.camera
    left, top = (camera.width - width) // 2, (camera.height - height) // 2
    image, depth, labels, normals = (
        np.ascontiguousarray(values[top : top + height, left : left + width])
        for values in (sample.image, sample.depth, sample.labels, sample.normals)
    )
    camera = replace(camera, width=width, height=height, cx=camera.cx - left, cy=camera.cy - top)
    return replace(
        sample, image=image, camera=camera, depth=depth, labels=labels, normals=normals, measured=np.isfinite(depth)
    )


def _centred(sample: Sample, zoom: float = 1.0) -> Camera:
    return Camera.centred(sample.camera.width, sample.camera.height, zoom * sample.camera.fx)


def _through_lens(sample: Sample, lens: str, *distortion: float) -> Sample:
    # A little longer, so that the bent view still lies within what was photographed.
    return render(sample, replace(_centred(sample, 1.2), lens=lens, distortion=distortion), np.eye(3), truth_stride=1)


def _dim(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (0.25 * image + rng.normal(0, 3, image.shape)).clip(0, 255).astype(np.uint8)


CONDITIONS: dict[str, Condition] = {
    "long_lens": lambda s, _: _cropped(s, s.camera.width * 2 // 3, s.camera.height * 2 // 3),
    "wide_screen": lambda s, _: _cropped(s, s.camera.width, min(s.camera.height, s.camera.width * 9 // 16)),
    "barrel": lambda s, _: _through_lens(s, "plumb_bob", -0.32, 0.1, 0.001, -0.001, 0),
    "fisheye": lambda s, _: _through_lens(s, "equidistant", 0.02, -0.01, 0, 0),
    "rolled": lambda s, rng: render(
        s, _centred(s, 1.2), rotation(0, 0, 0.35 * (-1) ** int(rng.integers(2))), truth_stride=1
    ),
    "low": lambda s, rng: moved_view(s, _centred(s), True, 0.3, 0, 1, rng),
    "near": lambda s, rng: moved_view(s, _centred(s), False, rng.uniform(0.3, 0.7), 0, 1, rng),
    "blurred": lambda s, _: replace(s, image=cv2.blur(s.image, (15, 1))),
    "dim": lambda s, rng: replace(s, image=_dim(s.image, rng)),
    "grey": lambda s, _: replace(s, image=np.dstack([cv2.cvtColor(s.image, cv2.COLOR_RGB2GRAY)] * 3)),
}


def scored_samples(frames: DataSet, view: str | None = None) -> Iterator[tuple[str, Sample]]:
    """With their names. A frame that cannot give the view, such as a low one with no floor, is left out."""
    if view and view not in CONDITIONS:
        raise PsdError(f"{describe_unknown(view, CONDITIONS, 'view')} (there are {', '.join(CONDITIONS)})")

    def samples() -> Iterator[tuple[str, Sample]]:
        for index, name in enumerate(tqdm(frames.names, unit="frame", mininterval=0.5)):
            if not view:
                yield name, frames.for_scoring(index)
            # As for training, so that a data set's own border does not end up in the middle of the picture.
            elif seen := CONDITIONS[view](frames.for_training(index, 1), np.random.default_rng(index)):
                yield name, seen

    return samples()
