"""Everything that decides what a training run produces."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from psd_perception.errors import PsdError
from psd_perception.network.spec import NetworkSpec, Task
from psd_perception.runtime.checkpoint import Checkpoint, shipped_models
from psd_perception.settings import Settings, read_yaml


class Augmentation(Settings):
    # Shares are of all samples. Angles are standard deviations.
    zoom: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.62, 1.06, 1.8)  # least, usual, most
    roll_deg: NonNegativeFloat = 2.5
    strong_roll_share: float = Field(0.12, ge=0, le=1)
    strong_roll_deg: NonNegativeFloat = 22.0
    low_camera_share: float = Field(0.1, ge=0, le=1)
    close_up_share: float = Field(0.08, ge=0, le=1)
    other_shapes_share: float = Field(0.15, ge=0, le=1)
    photometric: bool = True
    # Multiplies the shares of grey, dim, blurred and noisy images.
    roughness: NonNegativeFloat = 1.0


class Losses(Settings):
    weights: dict[Task, NonNegativeFloat] = Field({"depth": 2.5, "labels": 1, "normals": 2})  # 1 if left out
    coarse_scales: NonNegativeFloat = 0.25  # the weight of each prediction but the finest
    depth: Literal["shape_and_edges", "berhu", "scale_invariant"] = "shape_and_edges"
    # In shape_and_edges, errors are weighted by the distance to this power.
    far_emphasis: NonNegativeFloat = 0.0
    # And by this where a render shows something below the floor. In doubt, a network then says that there is a drop.
    drop_emphasis: PositiveFloat = 1.0
    # Of a loss on the normals that the predicted depth implies.
    depth_normals: NonNegativeFloat = 0.0
    # Of the loss on the depth's finest gradients in rendered frames. If it is set, no other frame has that loss,
    # nor any beside its edges, where a sensor's depth is smeared.
    rendered_edges: NonNegativeFloat = 0.0
    normals: Literal["chord", "l1"] = "chord"
    # Classes are weighted by their rarity to this power.
    class_balance: NonNegativeFloat = 0.25
    dice: NonNegativeFloat = 0.75


class Teaching(Settings):
    model: str  # the teacher, with the same tasks and classes
    tasks: tuple[Task, ...] = ("depth", "labels", "normals")  # those whose predictions are taught
    # The weights of the losses against its answers. Those against the truth have 1.
    predictions: NonNegativeFloat = 1.0
    features: NonNegativeFloat = 8.0
    mixed_share: float = Field(0.5, ge=0, le=1)  # of a batch's real frames
    # For a teacher that never learned the student's input shapes: it gets each image at the nearest of its own.
    own_shapes: bool = False


class TaskVector(Settings):
    """What another run learned, as the difference that it made to the weights (Ilharco et al., ICLR 2023).

    It carries over between models of one descent, so a model can learn at a small input what a larger one needs.
    """

    before: str
    after: str
    scale: PositiveFloat = 1.0


class RateStep(Settings):
    """From the share `at` of the run on, the learning rates are multiplied by these."""

    at: float = Field(ge=0, le=1)
    encoder: PositiveFloat = 1.0
    rest: PositiveFloat = 1.0


class Pace(Settings):
    steps: NonNegativeInt = 8000  # 0 only writes the weights that the run would start from
    # A budget of training time. The schedule shrinks to fit it if the steps would take longer.
    minutes: PositiveFloat | None = None


class Schedule(Pace):
    batch_size: PositiveInt = 4  # over all processes
    # Of each batch, if the data has both renders and real frames. Without it, every frame is as likely as any other.
    rendered_share: float | None = Field(None, gt=0, lt=1)
    optimiser: Literal["adamw", "adam", "sgd"] = "adamw"
    learning_rate: PositiveFloat = 1.5e-3
    encoder_learning_rate: PositiveFloat = 6e-5
    # Without any, the rates fall linearly to zero.
    rate_steps: tuple[RateStep, ...] = ()
    # The share of the run over which the encoder's rate rises. The gradients of untrained decoders are
    # noise, which would wear away what it was pretrained on.
    encoder_warm_up: float = Field(0.025, gt=0, le=1)
    layer_decay: float = Field(0.85, gt=0, le=1)
    frozen_layers: NonNegativeInt = 4  # from the input upwards
    weight_decay: NonNegativeFloat = 0.05
    # From this share of the run on, batch norms keep their statistics. A small batch's own would
    # cancel what tells a large room from a small one.
    freeze_statistics_at: float = Field(0.37, ge=0, le=1)
    pretrained: bool = True
    seed: NonNegativeInt = 0


class Recipe(Settings):
    format_version: Literal[1] = 1
    start: str | None = None  # a model to go on from, in place of a pretrained encoder
    task_vector: TaskVector | None = None  # is added to `start`
    network: NetworkSpec
    augmentation: Augmentation = Augmentation()
    losses: Losses = Losses()
    teaching: Teaching | None = None
    schedule: Schedule = Schedule()

    @model_validator(mode="after")
    def _check_start(self) -> "Recipe":
        if self.task_vector and not self.start:
            raise ValueError("a task_vector is added to the `start` model, and there is none")
        return self


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {name: _merged(base.get(name), value) for name, value in changes.items()}


def _read(path: Path, extended_by: tuple[Path, ...] = ()) -> dict[str, Any]:
    if path.resolve() in extended_by:
        raise PsdError(f"{path} extends itself")
    values = read_yaml(path)
    if not isinstance(values, dict):
        raise PsdError(f"{path} is not a recipe: it has no sections")
    if "extends" not in values:
        return values
    return _merged(_read(path.parent / str(values.pop("extends")), (*extended_by, path.resolve())), values)


def recipe_values(name: str, changes: dict[str, Any] | None = None) -> dict[str, Any]:
    """From a file, or from a shipped model by its name. `changes` has keys such as schedule.steps."""
    values = Checkpoint.open(name).recipe if name in shipped_models() else _read(Path(name))
    for key, value in (changes or {}).items():
        for part in reversed(key.split(".")):
            value = {part: value}
        values = _merged(values, value)
    return values


def load_recipe(name: str, changes: dict[str, Any] | None = None) -> Recipe:
    values = recipe_values(name, changes)
    network = values.get("network")
    if isinstance(values.get("start"), str) and not (isinstance(network, dict) and "encoder" in network):
        # A recipe that names no encoder changes the start model's network only where it says so.
        values = _merged({"network": Checkpoint.open(values["start"]).recipe["network"]}, values)
    return Recipe.parse(values, name)
