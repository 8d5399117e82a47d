"""What a network is and what it predicts. Free of torch, so that a cached engine starts fast."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from psd_perception.settings import Settings

Task = Literal["depth", "labels", "normals"]
Side = Annotated[int, Field(gt=0, le=2048, multiple_of=16)]
Shape = tuple[int, int]  # height, width

UNKNOWN_LABEL = 255
PADDING_RGB = (124, 116, 104)  # ImageNet's mean colour, which normalises to zero


class DiffusionSpec(Settings):
    within_task: bool = True
    across_tasks: bool = True
    window: Literal[3, 5, 7] = 3
    steps: PositiveInt = 9
    beta: PositiveFloat = 0.05
    sigma_squared: PositiveFloat = 2.0
    # The largest share of a diffused state that the fast form may leave out.
    tolerance: float = Field(0.01, ge=0, lt=1)


class NetworkSpec(Settings):
    encoder: str = "vit_small_patch14_dinov2.lvd142m"
    encoder_depth: int = Field(12, ge=3)
    tasks: tuple[Task, ...] = Field(("depth", "labels", "normals"), min_length=1)
    # Decoder channels at strides 16, 8 and 4.
    widths: tuple[PositiveInt, PositiveInt, PositiveInt] = (128, 64, 32)
    diffusion: DiffusionSpec = DiffusionSpec()
    # The first one is the usual one. Each image goes to the shape nearest its own aspect.
    input_shapes: tuple[tuple[Side, Side], ...] = Field(((288, 384),), min_length=1)
    # Depth and normals are predicted as if the input had this focal length, in pixels.
    canonical_focal: PositiveFloat = 312.0
    # The focal lengths that training covers. A view outside them is cropped or shrunk to fit.
    focal_range: tuple[PositiveFloat, PositiveFloat] = (190.0, 560.0)
    # The nearest depth, in metres, at which the model was validated. Nothing nearer is called free.
    nearest_range: PositiveFloat = 0.7
    # Class i of this list has the label id i + 1.
    classes: tuple[str, ...] = Field((), max_length=UNKNOWN_LABEL - 1)
    floor_class: str | None = None

    @model_validator(mode="after")
    def _check_classes(self) -> "NetworkSpec":
        if "labels" in self.tasks and not self.classes:
            raise ValueError("the labels task needs a list of classes")
        if self.floor_class is not None and self.floor_class not in self.classes:
            raise ValueError(f"floor_class '{self.floor_class}' is not one of the classes")
        return self
