import re
import subprocess

import cv2

from ros_support import PATIENCE_SECONDS
from support import ROOT, texture


def test_the_demo_measures_and_saves(standard, tmp_path):
    command = ["python3", ROOT / "scripts/demo_subscriber.py", "--out", tmp_path, "--seconds", "3", "namespace:=demo"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"rate +[\d.]+ Hz\n +latency +\d+ ms", done.stdout)
    assert re.search(r"lost +\d+ frames.*\n +memory +\d+ MB", done.stdout)
    assert cv2.imread(str(tmp_path / "overlay.png")).shape == (864, 1280, 3)
    assert 60000 < int(re.search(rb"element vertex (\d+)", (tmp_path / "points.ply").read_bytes())[1]) < 92750


def test_the_nodes_benchmark_goes_on_after_it_has_stopped_the_node_for_the_peer(tiny_model, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), texture(120, 160))
    arguments = [f"source:={tmp_path}", "hfov_deg:=63", f"model:={tiny_model}", "namespace:=bench"]
    command = ["python3", ROOT / "scripts/bench_node.py", "--rounds", "2", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=2 * PATIENCE_SECONDS)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"rate against the peer's( +[\d.]+){3}\n", done.stdout)
