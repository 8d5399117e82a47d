"""What the scene networks are and what they read. Free of torch."""

import re
from typing import Final

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from psd_perception.settings import Settings

MOST_OBJECTS: Final = 64
NEAREST_CENTRE_M: Final = 0.2  # a centre is given by its ray, so it must lie before the camera
REGIONS: Final = 5  # the features of a thing are pooled over itself, and over each quarter of its rectangle
ROOM_CUES: Final = 14
OBJECT_CUES: Final = 77  # and two for each kind
CELL_CUES: Final = 44
DETECTOR_WIDTH: Final = 192
PROPOSAL_CUES: Final = DETECTOR_WIDTH + 15  # and one for each kind
VOLUME_SHAPE: Final = (2, 16, 16, 16)
VOLUME_REACH: Final = 0.6  # the volume's outermost cells lie this far from the middle of the unit box
SPHERE_SUBDIVISIONS: Final = 4


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


class Kind(Settings):
    """A kind of object."""

    size: tuple[PositiveFloat, PositiveFloat, PositiveFloat]  # a usual one's depth, width and height, in metres
    longest: PositiveFloat  # anything longer is taken for several
    backed: bool = False  # whether its back is taller than its front
    stands: bool = True  # whether it is always on the floor, and never on a wall or on something else
    also_called: tuple[str, ...] = ()  # by detectors and data sets
    shaped_like: tuple[str, ...] = ()  # further words in the names of mesh files that it learns from

    @property
    def usual_length(self) -> float:
        return max(self.size[:2])


class SceneSpec(Settings):
    kinds: dict[str, Kind] = Field(min_length=1)  # by the name of their class
    wall_classes: tuple[str, ...] = ()
    ceiling_classes: tuple[str, ...] = ()
    see_through_classes: tuple[str, ...] = ()  # whose depth may lie outside the room
    relation: bool = True
    detector: bool = False  # whether a network finds the objects. Without it, the labels are grouped.
    fine_meshes: bool = False  # whether the mesh network is the larger one, which needs many shapes and a GPU
    # These are taken from the model whose encoder is read.
    classes: tuple[str, ...]
    feature_channels: PositiveInt
    cells: PositiveInt = 1  # of the features, in the largest input shape

    @model_validator(mode="after")
    def _check_classes(self) -> "SceneSpec":
        for name in (*self.kinds, *self.wall_classes, *self.ceiling_classes, *self.see_through_classes):
            if name not in self.classes:
                raise ValueError(f"'{name}' is not one of the model's classes")
        return self

    @property
    def object_cues(self) -> int:
        return PROPOSAL_CUES + len(self.kinds) if self.detector else OBJECT_CUES + 2 * len(self.kinds)

    def labels(self, names: tuple[str, ...] | dict[str, Kind]) -> list[int]:
        return [self.classes.index(name) + 1 for name in names]

    def kind_named(self, name: str) -> str | None:
        """Case, spaces and underscores do not count."""
        known = {_letters(word): own for own, kind in self.kinds.items() for word in (own, *kind.also_called)}
        return known.get(_letters(name))

    def kind_of_shape(self, name: str) -> str | None:
        """By the first word in the name that tells one, so that chairDesk is a chair."""
        words = {_letters(w): own for own, k in self.kinds.items() for w in (own, *k.also_called, *k.shaped_like)}
        found = re.search("|".join(sorted(words, key=len, reverse=True)), _letters(name))
        return words[found[0]] if found else None
