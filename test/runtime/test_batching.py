import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from psd_perception.runtime.batching import Batcher
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.graph import InferenceGraph
from support import texture


def test_images_that_wait_run_together_and_each_caller_gets_its_own():
    batches, go_on = [], threading.Event()

    def run(images):
        batches.append(images[:, 0, 0, 0].tolist())
        go_on.wait()
        return {"value": images[:, 0, 0, 0]}

    batcher, futures = Batcher(lambda _: run, batch=3), []
    with ThreadPoolExecutor(4) as cameras:
        for value, width in enumerate([2, 2, 4, 2]):
            futures.append(cameras.submit(batcher.run, np.full((2, width, 3), value)))
            while not batches or len(batcher._waiting) < value:
                time.sleep(0.001)
        go_on.set()
    assert [future.result()["value"] for future in futures] == [0, 1, 2, 3]
    assert batches == [[0, 0, 0], [1, 3, 1], [2, 2, 2]]


def test_a_failure_reaches_the_caller_and_the_next_image_works():
    batcher = Batcher(lambda _: lambda images: {"inverse": [1 / int(images.sum())]}, batch=1)
    with pytest.raises(ZeroDivisionError):
        batcher.run(np.zeros((1, 1, 3)))
    assert batcher.run(np.ones((1, 1, 3))) == {"inverse": 1 / 3}


def test_the_images_of_a_batch_do_not_affect_each_other(tiny_model):
    graph = InferenceGraph(Checkpoint.open(tiny_model), (64, 96))
    images = torch.from_numpy(np.stack([texture(64, 96, seed) for seed in range(3)]))
    together, alone = graph(images), graph(images[1:2])
    torch.testing.assert_close({name: output[1:2] for name, output in together.items()}, alone, atol=1e-4, rtol=1e-4)
