"""The scene networks, as one file stores them."""

from torch import nn

from psd_perception.network.scene.detector import Detector
from psd_perception.network.scene.layout import LayoutNetwork
from psd_perception.network.scene.mesh import MeshNetwork
from psd_perception.network.scene.objects import ObjectNetwork
from psd_perception.network.scene.spec import SceneSpec


class SceneNetworks(nn.Module):
    def __init__(self, spec: SceneSpec) -> None:
        super().__init__()
        self.layout, self.objects, self.mesh = LayoutNetwork(spec), ObjectNetwork(spec), MeshNetwork(spec)
        self.detector = Detector(spec) if spec.detector else None
