# The first stage of `standard`, on NYUv2 alone.
extends: teacher.yaml
network:
  encoder: vit_small_patch14_dinov2.lvd142m
  encoder_depth: 12
  widths: [128, 64, 32]
  input_shapes: [[336, 448], [288, 512], [448, 336]]
  focal_range: [228, 500]
augmentation:
  other_shapes_share: 0.25
teaching:
  model: runs/teacher/model.safetensors
schedule:
  steps: 12000
  minutes: 8
  batch_size: 32
  learning_rate: 0.0015
  encoder_learning_rate: 0.00008
  encoder_warm_up: 0.04
  layer_decay: 0.88
  frozen_layers: 0
  seed: 1
