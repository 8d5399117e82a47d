# The shipped design at a small input and with no teacher, so that a processor can train it. The ablation uses it.
extends: nyu40.yaml
network:
  encoder: vit_small_patch14_dinov2.lvd142m
  widths: [128, 64, 32]
  label_dropout: 0.1
  input_shapes: [[192, 256], [160, 288], [256, 192]]
  canonical_focal: 208
  focal_range: [130, 290]
augmentation:
  zoom: [0.66, 1.03, 1.5]
  roll_deg: 2.0
  strong_roll_share: 0.07
  low_camera_share: 0.08
  close_up_share: 0.05
  other_shapes_share: 0.1
  roughness: 0.4
losses:
  weights: {depth: 1.0, labels: 1.5, normals: 2.0}
  far_emphasis: 0.4
  depth_normals: 0.3
schedule:
  steps: 3200
  learning_rate: 0.001
  encoder_learning_rate: 0.000025
  encoder_warm_up: 0.08
  freeze_statistics_at: 0.3
