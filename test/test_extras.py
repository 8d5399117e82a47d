import runpy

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
