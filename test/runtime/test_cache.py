import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from psd_perception.runtime.cache import load_or_build
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.graph_spec import network_graph_spec


class Engines:
    builds = 0

    def build(self):
        self.builds += 1
        time.sleep(0.05)  # long enough for a second caller to arrive
        return f"engine {self.builds}".encode()

    def get(self, version=1, load=bytes.decode):
        return load_or_build("test", {"version": version}, self.build, load)


@pytest.fixture
def engines(tmp_path, monkeypatch):
    monkeypatch.setenv("PSD_CACHE_DIR", str(tmp_path))
    return Engines()


def test_an_engine_is_built_once_for_each_key(engines):
    assert [engines.get(version) for version in (1, 1, 2, 1)] == ["engine 1", "engine 1", "engine 2", "engine 1"]


@pytest.mark.parametrize("damage", [lambda c: c[:-1], lambda c: c[:-1] + b"7", lambda c: b""])
def test_a_corrupt_engine_is_rebuilt(engines, tmp_path, damage):
    engines.get()
    (path,) = tmp_path.glob("*.engine")
    path.write_bytes(damage(path.read_bytes()))
    assert [engines.get(), engines.get()] == ["engine 2", "engine 2"]


def test_an_engine_that_the_runtime_refuses_is_rebuilt(engines):
    def load(content):
        if content == b"engine 1":
            raise RuntimeError("made for another driver")
        return content

    engines.get()
    assert engines.get(load=load) == b"engine 2"


def test_two_nodes_share_one_build(engines):
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(engines.get, [1, 1])) == ["engine 1", "engine 1"]


def test_a_cache_that_cannot_be_written_only_warns(engines, tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PSD_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert engines.get() == "engine 1"
    assert "cannot be stored" in caplog.text


def test_a_full_disk_leaves_no_half_engine(engines, tmp_path, monkeypatch):
    def no_space(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", no_space)
    assert engines.get() == "engine 1"
    assert [path.suffix for path in tmp_path.iterdir()] == [".lock"]


def test_a_large_cache_loses_the_engines_that_were_unused_longest_and_no_other_file(engines, tmp_path, monkeypatch):
    (tmp_path / "the_users-own.engine").write_bytes(bytes(1000))
    monkeypatch.setattr("psd_perception.runtime.cache.MOST_BYTES", 60)  # each takes 40
    for version in (1, 2):
        engines.get(version)
    for path in tmp_path.iterdir():
        os.utime(path, (0, path.stat().st_mtime - 100))
    assert [engines.get(version) for version in (1, 3, 1, 2)] == ["engine 1", "engine 3", "engine 1", "engine 4"]
    assert (tmp_path / "the_users-own.engine").exists()


def test_the_key_tells_weights_shapes_and_precisions_apart(tiny_model):
    tiny, standard = Checkpoint.open(tiny_model), Checkpoint.open("standard")
    graphs = [(tiny, (64, 96), False), (standard, (64, 96), False), (tiny, (96, 64), False), (tiny, (64, 96), True)]
    assert len({str(network_graph_spec(model, shape).identity(half)) for model, shape, half in graphs}) == 4
