"""The body of scripts/bench-node: times the node through ROS and Depth Anything V2 Small in turn."""

import argparse
import os
import signal
import statistics
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
from observer import Observer, by_name, observing

from psd_perception.cli.options import positive_int
from psd_perception.evaluation.speed.peer import PEER_SHAPE, prepare_peer
from psd_perception.pipeline.pipeline import Pipeline

SETTLE_SECONDS, MEASURED_SECONDS, PEER_RUNS = 1.0, 2.0, 5


def time_alone(peer: Callable[[], object], observer: Observer) -> float:
    """In ms. The node and the player are stopped meanwhile, so that the peer has the whole machine."""
    os.killpg(observer.launch.pid, signal.SIGSTOP)
    try:
        return 1000 * statistics.median(timeit.repeat(peer, number=1, repeat=PEER_RUNS))
    finally:
        os.killpg(observer.launch.pid, signal.SIGCONT)


def main() -> None:
    parser = argparse.ArgumentParser("scripts/bench-node", description="Times the node beside Depth Anything V2 Small.")
    parser.add_argument("arguments", nargs="+", metavar="NAME:=VALUE", help="for camera.launch.py, such as source:=")
    parser.add_argument("--rounds", type=positive_int, default=10, help="turns for each (%(default)s)")
    options = parser.parse_intermixed_args()
    shared: dict[str, Any] = {
        name: text for name, text in by_name(options.arguments).items() if name in ("model", "backend", "precision")
    }
    backend = Pipeline.open(**shared).backend
    peer = prepare_peer(backend, PEER_SHAPE, np.random.default_rng(0).integers(256, size=(480, 640, 3), dtype=np.uint8))
    rows = []
    with observing(options.arguments) as observer:
        for _ in range(options.rounds):
            observer.spin_until(lambda: False, SETTLE_SECONDS)
            (rate, latencies), peer_ms = observer.measure(MEASURED_SECONDS), time_alone(peer, observer)
            rows.append((rate, statistics.median(latencies), peer_ms, rate * peer_ms / 1000))
    print(f"\n{backend.describe()}\n{'':<26}{'median':>8}{'least':>8}{'most':>8}")
    for name, values in zip(
        ("rate, Hz", "latency, ms", "the peer, ms", "rate against the peer's"), np.transpose(rows), strict=True
    ):
        print(f"{name:<26}{np.median(values):>8.1f}{values.min():>8.1f}{values.max():>8.1f}")


if __name__ == "__main__":
    main()
