# The network of the PSD paper's ablations.
extends: psd_resnet50.yaml
network:
  encoder: resnet18.a1_in1k
  widths: [128, 64, 32]
