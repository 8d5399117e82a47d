"""What a network is and what it predicts. Free of torch, so that a cached engine starts fast."""

from typing import Annotated, Final, Literal

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from psd_perception.settings import Settings

Task = Literal["depth", "labels", "normals"]
Side = Annotated[int, Field(gt=0, le=2048, multiple_of=16)]
Shape = tuple[int, int]  # height, width

STRIDES: Final = (16, 8, 4)  # of the PSD network's decoder stages
ENCODER_FAMILIES = {"psd": ("vit_", "resnet"), "correction": ("swin_",)}
UNKNOWN_LABEL = 255
PADDING_RGB = (124, 116, 104)  # ImageNet's mean colour, which normalises to zero


class DiffusionSpec(Settings):
    within_task: bool = True
    across_tasks: bool = True
    strides: tuple[Literal[16, 8, 4], ...] = STRIDES  # the stages that have a diffusion layer
    window: Literal[3, 5, 7] = 3
    steps: PositiveInt = 9
    beta: PositiveFloat = 0.05
    sigma_squared: PositiveFloat = 2.0
    # The largest share of a diffused state that the fast form may leave out.
    tolerance: float = Field(0.01, ge=0, lt=1)


class NetworkSpec(Settings):
    architecture: Literal["psd", "correction"] = "psd"
    encoder: str = "vit_small_patch14_dinov2.lvd142m"
    encoder_depth: int = Field(12, ge=3)
    tasks: tuple[Task, ...] = Field(("depth", "labels", "normals"), min_length=1)
    # Decoder channels at strides 16, 8 and 4.
    widths: tuple[PositiveInt, PositiveInt, PositiveInt] = (128, 64, 32)
    diffusion: DiffusionSpec = DiffusionSpec()
    # In training, the share of the encoder's coarsest channels that is hidden from the label decoder.
    label_dropout: float = Field(0.0, ge=0, lt=1)
    # The three parts of the correction architecture. The PSD network can take the first two.
    attention_fusion: bool = False
    multi_level_correction: bool = False
    convolution_branch: bool = False
    # The first one is the usual one. Each image goes to the shape nearest its own aspect.
    input_shapes: tuple[tuple[Side, Side], ...] = Field(((288, 384),), min_length=1)
    # Depth and normals are predicted as if the input had this focal length, in pixels.
    canonical_focal: PositiveFloat = 312.0
    # The focal lengths that training covers. A view outside them is cropped or shrunk to fit.
    focal_range: tuple[PositiveFloat, PositiveFloat] = (190.0, 560.0)
    # The network takes part of a long lens's magnification for a large room. Depth is divided by that magnification,
    # against the canonical camera's width of view, to this power.
    long_lens_bias: float = Field(0.0, ge=0, le=1)
    # The width, in pixels of the predicted depth, over which its edges are blurred. They are sharpened again. 0: not.
    edge_blur: Literal[0, 3, 5, 7] = 0
    # The network learns its expected error on frames that it knows. On new ones it errs this many times as much.
    error_factor: PositiveFloat = 1.0
    # The nearest depth, in metres, at which the model was validated. Nothing nearer is called free.
    nearest_range: PositiveFloat = 0.7
    # Class i of this list has the label id i + 1.
    classes: tuple[str, ...] = Field((), max_length=UNKNOWN_LABEL - 1)
    floor_class: str | None = None

    @property
    def depth_stride(self) -> int:
        """Of the network's finest prediction."""
        return 1 if self.architecture == "correction" else 2

    @property
    def floor_label(self) -> int | None:
        return self.classes.index(self.floor_class) + 1 if self.floor_class else None

    @model_validator(mode="after")
    def _check_architecture(self) -> "NetworkSpec":
        families = ENCODER_FAMILIES[self.architecture]
        if not self.encoder.startswith(families):
            raise ValueError(f"encoder '{self.encoder}' is not one of timm's {'* or '.join(families)}* models")
        if not self.encoder.startswith("vit_") and any(side % 32 for shape in self.input_shapes for side in shape):
            raise ValueError(f"the input_shapes of {self.encoder} must be multiples of 32")
        if self.architecture == "correction" and self.tasks != ("depth",):
            raise ValueError("the correction architecture predicts depth alone, so it needs tasks: [depth]")
        if self.architecture == "psd" and self.convolution_branch:
            raise ValueError("only the correction architecture has a convolution_branch")
        if len(set(self.tasks)) < len(self.tasks):
            raise ValueError("a task is listed twice")
        return self

    @model_validator(mode="after")
    def _check_classes(self) -> "NetworkSpec":
        if "labels" in self.tasks and not self.classes:
            raise ValueError("the labels task needs a list of classes")
        if self.floor_class is not None and self.floor_class not in self.classes:
            raise ValueError(f"floor_class '{self.floor_class}' is not one of the classes")
        return self
