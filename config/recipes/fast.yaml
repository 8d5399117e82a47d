# The shipped model `fast`: its first stage goes on to a robot's views, from NYUv2 and `psd render`.
extends: fast_nyuv2.yaml
start: runs/fast_nyuv2/model.safetensors
network:
  diffusion: {strides: [16, 8]}
  nearest_range: 0.25
  # These three are measured after the run, in which they play no part.
  long_lens_bias: 0.24
  edge_blur: 5
  error_factor: 1.5
augmentation:
  zoom: [0.7, 1.03, 1.5]
  strong_roll_share: 0.08
  low_camera_share: 0
  close_up_share: 0.04
  other_shapes_share: 0.12
  roughness: 0.5
losses:
  weights: {depth: 1.5, labels: 1.0, normals: 2.0}
  far_emphasis: 0.1
  rendered_edges: 6
teaching: null
schedule:
  steps: 8000
  minutes: 78
  batch_size: 6
  rendered_share: 0.67
  learning_rate: 0.0005
  encoder_learning_rate: 0.00004
  encoder_warm_up: 0.025
  layer_decay: 0.9
  frozen_layers: 5
  freeze_statistics_at: 0
  seed: 3
