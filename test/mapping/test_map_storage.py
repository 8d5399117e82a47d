"""A saved map: as map_server reads it, as it loads, and as mapping goes on from it."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from map_support import SOFA, approach, cell, mapped, new_mapper, pose_at, small_room

from psd_perception.errors import PsdError
from psd_perception.mapping.grid import FREE, OCCUPIED, UNKNOWN
from psd_perception.mapping.storage import load_map, prepare_folder, save_map


@pytest.fixture(scope="module")
def made():
    return mapped(small_room(SOFA), approach()).map()


@pytest.fixture
def folder(made, tmp_path):
    save_map(made, tmp_path)
    return tmp_path


def test_map_servers_rule_gives_the_same_cells(made, folder):
    described = yaml.safe_load((folder / "map.yaml").read_text())
    darkness = 1 - cv2.imread(str(folder / described["image"]), cv2.IMREAD_UNCHANGED)[::-1] / 255
    cells = np.select([darkness > described["occupied_thresh"], darkness < described["free_thresh"]], [100, 0], -1)
    assert np.array_equal(cells, made.grid.cells)
    assert described["origin"] == pytest.approx([*made.grid.origin, 0])


def test_it_loads_as_it_was(made, folder):
    loaded = load_map(folder / "map.yaml")
    assert np.array_equal(loaded.grid.cells, made.grid.cells)
    assert loaded.cloud.tobytes() == made.cloud.tobytes()
    assert [(x.id, x.name, x.label) for x in loaded.objects] == [(1, "sofa", 3)]
    assert loaded.objects[0].box.as_array() == pytest.approx(made.objects[0].box.as_array(), abs=1e-3)


def test_an_empty_map_loads(tmp_path):
    save_map(new_mapper().map(), tmp_path)
    assert (load_map(tmp_path).grid.cells == UNKNOWN).all()


def test_nav2s_usual_threshold_does_not_make_unknown_free(made, folder):
    (folder / "map.yaml").write_text((folder / "map.yaml").read_text().replace("0.196", "0.25"))
    assert np.array_equal(load_map(folder).grid.cells, made.grid.cells)


def test_mapping_goes_on_from_a_saved_map(made, folder):
    saved = load_map(folder)
    saved = replace(saved, objects=(replace(saved.objects[0], id=7),))
    mapper = mapped(small_room(SOFA), [pose_at(0.6, y, np.pi) for y in (-0.2, 0, 0.2)], new_mapper(saved=saved))
    assert (cell(made, -0.6, 0), cell(mapper.map(), -0.6, 0)) == (UNKNOWN, FREE)
    assert cell(mapper.map(), 1.41, 0) == OCCUPIED
    assert [each.id for each in mapper.map().objects] == [7]
    mapped(small_room([(0.9, 0.5, 0), (1.0, 0.7, 0.3)]), approach(), mapper, start=10)
    assert cell(mapper.map(), 1.41, 0) == FREE
    assert (cell(made, 0.91, 0.6), cell(mapper.map(), 0.91, 0.6)) == (FREE, OCCUPIED)
    assert all(each.box.corners[:, 0].max() < 1.3 for each in mapper.map().objects)
    with pytest.raises(PsdError, match="other classes"):
        new_mapper(saved=replace(saved, classes=("floor",)))


@pytest.mark.parametrize("name", ["map.yaml", "map.pgm", "map.ply", "objects.json"])
def test_a_file_that_is_cut_short_or_missing_is_named(folder, name):
    content = (folder / name).read_bytes()
    for length in (len(content) // 2, 0):
        (folder / name).write_bytes(content[:length])
        with pytest.raises(PsdError, match=name):
            load_map(folder)
    (folder / name).unlink()
    with pytest.raises(PsdError, match=name):
        load_map(folder)


def test_a_later_format_is_refused(folder):
    document = json.loads((folder / "objects.json").read_text())
    (folder / "objects.json").write_text(json.dumps(document | {"format_version": 2}))
    with pytest.raises(PsdError, match="format version 1"):
        load_map(folder)


def test_a_map_is_replaced_only_on_request(folder):
    with pytest.raises(PsdError, match=r"already has map\.yaml"):
        prepare_folder(folder, overwrite=False)
    prepare_folder(folder, overwrite=True)
    with pytest.raises(PsdError, match=r"map\.ply"):
        prepare_folder(folder / "map.ply", overwrite=True)
