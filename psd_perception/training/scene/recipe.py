"""Everything that decides what a run of the scene networks produces."""

from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from psd_perception.errors import PsdError
from psd_perception.network.scene.spec import SceneSpec
from psd_perception.runtime.checkpoint import DEFAULT_MODEL, Checkpoint
from psd_perception.runtime.graph import load_network
from psd_perception.settings import Settings
from psd_perception.training.recipe import Pace

CELL_SIDE = 16


class SceneSchedule(Pace):
    steps: PositiveInt = 4000
    example_minutes: PositiveFloat | None = None  # a budget for making the examples. Frames past it are left out.
    views: PositiveInt = 2  # of each real frame: itself, and then through other lenses and from other places
    frames: PositiveInt = 16  # in a batch
    shapes: PositiveInt = 8
    rendered_share: float | None = Field(None, gt=0, lt=1)  # of a batch's frames, if there are real ones too
    # Of the frames whose boxes are derived, the share in which those count. Their labels and tilt always do.
    derived_share: float = Field(1.0, ge=0, le=1)
    # For this share of the run steps are cheaper: they take a coarse sphere, and only `cell_share` of a frame's cells.
    coarse_until: float = Field(1.0, ge=0, le=1)
    cell_share: float = Field(1.0, gt=0, le=1)
    learning_rate: PositiveFloat = 5e-5
    mesh_learning_rate: PositiveFloat = 2e-3
    weight_decay: NonNegativeFloat = 0.1
    # The share of the run from which the cooperative and global losses tie the three networks together.
    joint_from: float = Field(0.7, ge=0, le=1)
    seed: NonNegativeInt = 0


class SceneRecipe(Settings):
    format_version: Literal[1] = 1
    model: str = DEFAULT_MODEL  # whose encoder, depth and labels are read. It is not changed.
    start: str | None = None  # a scene model to go on from, which may be for another `model`
    scene: SceneSpec
    schedule: SceneSchedule = SceneSchedule()


def scene_recipe(values: dict[str, Any], origin: str) -> SceneRecipe:
    """Fills in what the model decides."""
    model = Checkpoint.open(str(values.get("model", DEFAULT_MODEL)))
    if len(model.spec.tasks) < 3:
        raise PsdError(f"a scene needs depth, labels and normals, and {model.path} has {', '.join(model.spec.tasks)}")
    if isinstance(values["scene"], dict):
        decided: dict[str, Any] = {
            "classes": model.spec.classes,
            "feature_channels": load_network(model).encoder.channels[0],
        }
        decided["cells"] = max(height * width for height, width in model.spec.input_shapes) // CELL_SIDE**2
        values = values | {"scene": values["scene"] | decided}
    return SceneRecipe.parse(values, origin)
