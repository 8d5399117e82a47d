"""The model file of the scene networks, and the graphs that it holds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from psd_perception.errors import PsdError
from psd_perception.network.scene.spec import CELL_CUES, MOST_OBJECTS, REGIONS, ROOM_CUES, VOLUME_SHAPE, SceneSpec
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.export import keeping_weights, trace_for_file
from psd_perception.runtime.graph_spec import GraphSpec
from psd_perception.runtime.packing import pack
from psd_perception.runtime.weights_file import (
    SHIPPED_MODELS,
    WeightsFile,
    file_digest,
    has_header,
    reading,
    write_weights,
)

HEADER_KEY = "psd_perception_scene"
SHIPPED_SCENE = SHIPPED_MODELS / "scene/standard.safetensors"
SPHERE_TABLES = "psd_perception.network.scene.sphere_tables:template_weights"


def is_scene_model(model: str | Path) -> bool:
    path = Path(model).expanduser()
    return path.is_file() and has_header(path, HEADER_KEY)


@dataclass(frozen=True)
class SceneCheckpoint(WeightsFile):
    spec: SceneSpec
    encoder_digest: str  # of the model that it was trained on

    @classmethod
    def open(cls, model: str | Path = "") -> "SceneCheckpoint":
        """With no name, the shipped one."""
        path = Path(model).expanduser() if model else SHIPPED_SCENE
        if not path.is_file():
            raise PsdError(f"scene model '{path}' is not a file")
        with reading(path, HEADER_KEY, "a scene model") as (header, _):
            recipe, digest = header["recipe"], header["encoder_sha256"]
            spec = SceneSpec.parse(recipe["scene"], str(path))
            return cls(path.absolute(), file_digest(path), recipe, header["training"], spec, digest)

    @classmethod
    def open_for(cls, model: Checkpoint, scene_model: str | Path = "") -> "SceneCheckpoint":
        """Refuses one that was trained for another model."""
        opened = cls.open(scene_model)
        opened._check_fits(model)
        return opened

    def _check_fits(self, model: Checkpoint) -> None:
        if model.encoder_digest() != self.encoder_digest or model.spec.classes != self.spec.classes:
            raise PsdError(
                f"the scene model {self.path} was trained on the encoder and classes of '{self.recipe['model']}' "
                f"({self.encoder_digest[:12]}), and {model.path} has others. Use that model, or train a scene model "
                f"for this one: psd train config/recipes/scene.yaml --set model={model.path}"
            )

    def graphs(self) -> tuple[GraphSpec, GraphSpec]:
        """The networks that place the room and its objects, and the mesh network."""
        appearance = (REGIONS, self.spec.feature_channels)
        placing = {"room_appearance": appearance, "room_cues": (ROOM_CUES,), "room_guess": (9,)}
        outputs = ["tilt", "room", "boxes", "scores"]
        if self.spec.detector:
            widths = {"features": appearance[1], "labels": len(self.spec.classes), "cues": CELL_CUES, "points": 3}
            placing |= {f"cell_{name}": (self.spec.cells, width) for name, width in widths.items()}
            placing |= {"camera_from_room": (3, 3)}
            outputs.append("kinds")
        else:
            each = {"appearance": appearance, "cues": (self.spec.object_cues,), "guesses": (11,), "present": ()}
            placing |= {name: (MOST_OBJECTS, *shape) for name, shape in each.items()}
        mesh = {"appearance": appearance, "kind": (len(self.spec.kinds),), "volume": VOLUME_SHAPE}
        return (
            self._graph("placing", placing, outputs),
            self._graph("mesh", mesh, ["vertices", "kept_faces"], SPHERE_TABLES),
        )

    def _graph(self, part: str, shapes: dict[str, Any], outputs: list[str], tables: str = "") -> GraphSpec:
        return GraphSpec(
            part,
            str(self.path),
            self.digest,
            "psd_perception.runtime.scene_graphs:build_graph",
            {"part": part},
            ("network/scene/*.py", "runtime/scene_graphs.py"),
            {name: ((1, *shape), "float32") for name, shape in shapes.items()},
            outputs,
            precise=True,  # they add small corrections to angles and distances
            tables=tables,
        )

    def save_with_graphs(self, path: Path) -> None:
        """A copy in the present format. It needs torch."""
        header = {"recipe": self.recipe, "training": self.training, "encoder_sha256": self.encoder_digest}
        write_weights(path, HEADER_KEY, self.stored(), trace_for_file(self.graphs()), **header)


def save_scene_checkpoint(
    path: Path, weights: dict[str, np.ndarray], recipe: dict[str, Any], training: dict[str, Any], bits: int = 32
) -> None:
    encoder = Checkpoint.open(recipe["model"]).encoder_digest()
    write_weights(path, HEADER_KEY, pack(weights, bits), recipe=recipe, training=training, encoder_sha256=encoder)
    with keeping_weights(path):
        SceneCheckpoint.open(path).save_with_graphs(path)
