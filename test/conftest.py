import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile

import pytest

from support import ROOT, TINY_NETWORK

# Far from the ids that robots use, and from those of scripts/demo. Their ports are above Linux's ephemeral ones.
DDS_DOMAINS = range(215, 232)


def claim_dds_domain(claim):
    """One that no other test process on this machine has, for as long as the socket is open."""
    for turn in range(len(DDS_DOMAINS)):
        domain = DDS_DOMAINS[(os.getpid() + turn) % len(DDS_DOMAINS)]
        with contextlib.suppress(OSError):
            claim.bind(f"\0psd_perception tests, domain {domain}")
            return domain
    raise pytest.UsageError(f"at most {len(DDS_DOMAINS)} test processes can run at once")


domain_claim = socket.socket(socket.AF_UNIX)
# However the tests are started, their traffic stays on this machine. A robot's own DDS settings would undo that.
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
os.environ["ROS_DOMAIN_ID"] = str(claim_dds_domain(domain_claim))
os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(ROOT / "config/fastdds_localhost.xml")
os.environ["CYCLONEDDS_URI"] = str(ROOT / "config/cyclonedds.xml")
for variable in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "FASTDDS_DEFAULT_PROFILES_FILE"):
    os.environ.pop(variable, None)
os.environ["HF_HUB_OFFLINE"] = "1"  # no test may need a download
# A shell's background job ignores Ctrl-C, and so would the commands that the tests stop with it.
signal.signal(signal.SIGINT, signal.default_int_handler)
if workers := os.environ.get("PYTEST_XDIST_WORKER_COUNT"):
    # Torch's threads spin while they wait for each other, so more of them than cores is very slow.
    os.environ["OMP_NUM_THREADS"] = str(max(1, len(os.sched_getaffinity(0)) // int(workers)))


def pytest_configure(config):
    """The workers inherit one engine cache. Set PSD_CACHE_DIR to keep it from one run of the tests to the next."""
    config.add_cleanup(domain_claim.close)
    if "PSD_CACHE_DIR" not in os.environ:
        engines = tempfile.TemporaryDirectory(prefix="psd-engines-")
        config.add_cleanup(engines.cleanup)
        os.environ["PSD_CACHE_DIR"] = engines.name


@pytest.fixture(scope="session", autouse=True)
def _ros_logs(tmp_path_factory):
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
    pipeline.backend.load_shapes(*pipeline.spec.input_shapes)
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
