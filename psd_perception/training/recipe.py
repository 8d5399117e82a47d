"""Everything that decides what a training run produces."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from psd_perception.network.spec import NetworkSpec
from psd_perception.settings import Settings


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


class Schedule(Settings):
    steps: PositiveInt = 8000
    # A budget of training time. The schedule shrinks to fit it if the steps would take longer.
    minutes: PositiveFloat | None = None
    # Ends the run at this share of its schedule, for a model that another run will start from.
    stop_at: float = Field(1.0, gt=0, le=1)
    batch_size: PositiveInt = 4
    learning_rate: PositiveFloat = 1.5e-3
    encoder_learning_rate: PositiveFloat = 6e-5
    layer_decay: float = Field(0.85, gt=0, le=1)
    frozen_layers: NonNegativeInt = 4  # counting the patch embedding as the first
    weight_decay: NonNegativeFloat = 0.05
    drop_path: float = Field(0.1, ge=0, lt=1)
    # From this share of the run on, batch norms keep their statistics. A small batch's own would
    # cancel what tells a large room from a small one.
    freeze_statistics_at: float = Field(0.37, ge=0, le=1)
    # When starting from a model: how far to move its encoder back to the pretrained weights first.
    # A long run wears away general features, and this restores them.
    encoder_rewind: float = Field(0.0, ge=0, le=1)
    # Depth errors are weighted by the distance to this power.
    far_emphasis: NonNegativeFloat = 0.0
    pretrained: bool = True
    seed: NonNegativeInt = 0


class Recipe(Settings):
    network: NetworkSpec
    augmentation: Augmentation = Augmentation()
    schedule: Schedule = Schedule()
