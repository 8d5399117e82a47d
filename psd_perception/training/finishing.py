"""Makes a trained model run as fast as the model that it started from."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from psd_perception.data.frame import Frame
from psd_perception.datasets.data_set import DataSet
from psd_perception.pipeline.pipeline import input_mapping_of
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.export import keeping_weights
from psd_perception.runtime.graph import load_network
from psd_perception.runtime.int8_calibration import calibrate
from psd_perception.runtime.weights_file import Tensors

CALIBRATION_FRAMES = 16


def finish(path: Path, start: Checkpoint | None, data_sets: Sequence[DataSet]) -> None:
    """Gives the model file its graphs, and an INT8 calibration if the start model has one."""
    with keeping_weights(path):
        trained = Checkpoint.open(path)
        trained.save_with_graphs(path, _peaks(trained, start, data_sets) if start and start.int8 else None)


def _peaks(trained: Checkpoint, start: Checkpoint, data_sets: Sequence[DataSet]) -> Tensors:
    frames = [(data_set, index) for data_set in data_sets for index in range(len(data_set))]
    records = (data_set.record(index) for data_set, index in frames[:: math.ceil(len(frames) / CALIBRATION_FRAMES)])
    images = (
        input_mapping_of(Frame(each.image, each.camera), trained.spec, 1).to_network(each.image) for each in records
    )
    peaks, earlier = calibrate(load_network(trained), images), start.input_peaks()
    # The start model's peaks stand for all the places that these frames do not show. What it keeps in floats stays so.
    return {
        name: np.maximum(values, earlier[name]) if earlier[name].shape == values.shape else values
        for name, values in peaks.items()
        if name in earlier
    }
