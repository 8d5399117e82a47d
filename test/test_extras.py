import runpy
from types import SimpleNamespace

from psd_perception.extras import EXTRAS, explain_missing
from support import ROOT


def test_each_group_of_requirements_is_an_extra_and_only_extras_bring_torch(monkeypatch):
    declared = {}
    monkeypatch.setattr("setuptools.setup", lambda **arguments: declared.update(arguments))
    runpy.run_path(str(ROOT / "setup.py"))
    extras = declared["extras_require"]
    assert extras.keys() - {"demo", "test"} == EXTRAS.keys()
    assert not [line for line in declared["install_requires"] if line.startswith(EXTRAS["torch"])]
    assert set(extras["torch"]) <= set(extras["train"]) & set(extras["bench"])


def test_a_missing_module_is_traced_to_its_extra():
    assert "PSD_EXTRAS=torch" in explain_missing(ModuleNotFoundError("no timm", name="timm.layers"))
    assert "requirements/runtime.txt" in explain_missing(ModuleNotFoundError("no scipy", name="scipy"))


def test_an_extra_with_no_build_for_this_python_names_one_that_has(monkeypatch):
    monkeypatch.setattr("psd_perception.extras.sys", SimpleNamespace(version_info=(3, 14, 1)))
    assert "use Python 3.13" in explain_missing(ModuleNotFoundError("no SLAM", name="pyorbslam3"))
    assert "use Python" not in explain_missing(ModuleNotFoundError("no map", name="open3d"))
