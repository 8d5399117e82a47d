"""Model files that carry graphs. They must go on running without torch, so version_2/ is never written again.

Each is the file of that name in version_1/, after `psd export --model OLD --upgrade NEW`, and xz.
"""

import lzma
from pathlib import Path

import numpy as np
import pytest

from psd_perception.cli.main import main
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.scene_checkpoint import SceneCheckpoint
from psd_perception.runtime.weights_file import read_graphs
from support import WITHOUT_TORCH

FORMATS = Path(__file__).parent


def unpack(version, name, folder):
    path = folder / f"{name}.safetensors"
    path.write_bytes(lzma.decompress((FORMATS / f"version_{version}" / f"{path.name}.xz").read_bytes()))
    return path


def test_from_an_empty_cache_and_without_torch_they_give_the_outputs_of_version_1(run_python, tmp_path):
    model, scene = (unpack(2, name, tmp_path) for name in ("transformer", "scene_model"))
    run_python(
        f"""{WITHOUT_TORCH}
import numpy as np
from psd_perception.runtime.backends import cpu
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.scene_checkpoint import SceneCheckpoint
settings = cpu._settings
cpu._settings = lambda precise=True: settings(True)  # even where the processor has BF16
backend = cpu.CpuBackend(Checkpoint.open("{model}").in_int8(False))
image = np.load("{FORMATS}/version_1/outputs.npz")["image"]
found = {{"transformer/" + name: values[None] for name, values in backend.run(image).items()}}
for graph in SceneCheckpoint.open_for(backend.checkpoint, "{scene}").graphs():
    outputs = backend.load(graph)(*graph.examples().values())
    found |= {{"scene_model/" + name: values[:, :64] for name, values in outputs.items()}}
np.savez("found.npz", **found)
""",
        PSD_CACHE_DIR=str(tmp_path / "cache"),
    )
    with np.load(tmp_path / "found.npz") as found, np.load(FORMATS / "version_1/outputs.npz") as stored:
        assert len(found) == 10
        assert (found["transformer/labels"] == stored["transformer/labels"]).mean() > 0.995
        for name in set(found) - {"transformer/labels"}:
            np.testing.assert_allclose(found[name], stored[name], rtol=1e-3, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("name", ["transformer", "scene_model"])
def test_an_upgrade_adds_graphs_and_keeps_all_else(name, tmp_path):
    kind, path = SceneCheckpoint if name == "scene_model" else Checkpoint, unpack(1, name, tmp_path)
    assert main(["export", "--model", str(path), "--upgrade", str(tmp_path / "new")]) == 0
    old, new = kind.open(path), kind.open(tmp_path / "new")
    assert (read_graphs(old.path), bool(read_graphs(new.path))) == (None, True)
    assert (new.recipe, new.training) == (old.recipe, old.training)
    np.testing.assert_equal(new.stored(), old.stored())
    if name == "scene_model":
        assert new.encoder_digest == old.encoder_digest
    else:
        assert new.encoder_digest() == old.encoder_digest()
