import logging
import os
import subprocess
import sys

import pytest

from support import ROOT, TINY_NETWORK

# However the tests are started, their traffic stays on this machine. A robot's own DDS settings would undo that.
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
os.environ["ROS_DOMAIN_ID"] = str(30 + os.getpid() % 70)
os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(ROOT / "config/fastdds_localhost.xml")
os.environ["CYCLONEDDS_URI"] = str(ROOT / "config/cyclonedds.xml")
for variable in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "FASTDDS_DEFAULT_PROFILES_FILE"):
    os.environ.pop(variable, None)
os.environ["HF_HUB_OFFLINE"] = "1"  # no test may need a download
# launch_testing's plugin stops every later logger from propagating, which would blind caplog.
logging.setLoggerClass(logging.Logger)


@pytest.fixture(scope="session", autouse=True)
def _engine_cache(tmp_path_factory):
    """Set PSD_CACHE_DIR to keep the engines from one run of the tests to the next."""
    os.environ.setdefault("PSD_CACHE_DIR", str(tmp_path_factory.mktemp("engines")))
    os.environ["ROS_LOG_DIR"] = str(tmp_path_factory.mktemp("ros_log"))


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A model file with random weights, for tests of everything but accuracy."""
    import torch

    from psd_perception.network.building import build_network
    from psd_perception.network.spec import NetworkSpec
    from psd_perception.runtime.checkpoint import save_checkpoint

    torch.manual_seed(0)
    network = build_network(NetworkSpec(**TINY_NETWORK))
    for stage in network.stages:
        for head in stage.heads.values():
            torch.nn.init.normal_(head.weight, std=0.2)
    path = tmp_path_factory.mktemp("model") / "tiny.safetensors"
    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    save_checkpoint(path, weights, {"network": TINY_NETWORK}, {})
    return path


@pytest.fixture(scope="session")
def standard():
    """The shipped model's pipeline, with every engine built, so that no node under test has to."""
    from psd_perception.pipeline.pipeline import Pipeline

    pipeline = Pipeline.open("standard", "cpu")
    pipeline.backend.prepare(*pipeline.spec.input_shapes)
    return pipeline


@pytest.fixture
def run_python(tmp_path):
    def run(code, **environment):
        done = subprocess.run(
            [sys.executable, "-c", code],
            cwd=tmp_path,
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
