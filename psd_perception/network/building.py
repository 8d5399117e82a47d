"""From a spec to its network."""

from psd_perception.network.correction import CorrectionNetwork
from psd_perception.network.network import Network
from psd_perception.network.psd import PsdNetwork
from psd_perception.network.spec import NetworkSpec

ARCHITECTURES = {"psd": PsdNetwork, "correction": CorrectionNetwork}


def build_network(spec: NetworkSpec, pretrained: bool = False) -> Network:
    return ARCHITECTURES[spec.architecture](spec, pretrained)
