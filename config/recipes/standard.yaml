# The shipped model `standard`.
extends: base.yaml
start: runs/base/model.safetensors
network:
  input_shapes: [[336, 448], [288, 512], [448, 336]]
  canonical_focal: 364
  focal_range: [228, 500]
  long_lens_bias: 0.25  # measured after the run, in which it plays no part
augmentation:
  low_camera_share: 0.2
  close_up_share: 0.1
  other_shapes_share: 0.06
losses:
  weights: {depth: 1.0, labels: 1.5, normals: 2.5}
schedule:
  steps: 2400
  minutes: 59
  learning_rate: 0.0005
  encoder_learning_rate: 0.00002
  encoder_warm_up: 0.04
  freeze_statistics_at: 0
  seed: 1
