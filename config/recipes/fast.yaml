# The shipped model `fast`.
extends: base.yaml
start: runs/base/model.safetensors
network:
  long_lens_bias: 0.3  # measured after the run, in which it plays no part
augmentation:
  low_camera_share: 0.2
  close_up_share: 0.1
losses:
  weights: {depth: 1.0, labels: 1.0, normals: 3.0}
schedule:
  steps: 900
  learning_rate: 0.0004
  encoder_learning_rate: 0.00002
  freeze_statistics_at: 0
  seed: 2
