# The large model that both shipped models learn from. It is far too slow to ship, and needs a GPU to train.
extends: nyu40.yaml
network:
  encoder: vit_large_patch14_dinov2.lvd142m
  encoder_depth: 24
  widths: [256, 96, 48]
  label_dropout: 0.1
  input_shapes: [[336, 448], [288, 512], [448, 336], [192, 256], [160, 288]]  # its students' too
  canonical_focal: 364
  focal_range: [130, 500]
augmentation:
  zoom: [0.64, 1.03, 1.65]
  roll_deg: 2.0
  strong_roll_share: 0.12
  strong_roll_deg: 25
  low_camera_share: 0.2
  close_up_share: 0.12
  other_shapes_share: 0.35
  roughness: 0.7
losses:
  weights: {depth: 1.5, labels: 1.2, normals: 2.5}
  far_emphasis: 0.4
  depth_normals: 0.3
schedule:
  steps: 2200
  minutes: 2.6
  batch_size: 16
  learning_rate: 0.001
  encoder_learning_rate: 0.00003
  encoder_warm_up: 0.06
  layer_decay: 0.92
  frozen_layers: 7
  freeze_statistics_at: 0.5
