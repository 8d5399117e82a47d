# A longer second stage for `standard`, sized for a GPU. No shipped weights come from it.
extends: standard_nyuv2.yaml
start: runs/standard_nyuv2/model.safetensors
network:
  input_shapes: [[288, 384], [256, 448], [384, 288]]
  canonical_focal: 312
  focal_range: [195, 430]
  diffusion: {strides: [16, 8]}
  nearest_range: 0.25
  # These three play no part in the run. Measure them after it.
  long_lens_bias: 0.1
  edge_blur: 5
  error_factor: 1.4
augmentation:
  zoom: [0.66, 1.03, 1.6]
  low_camera_share: 0.2
  close_up_share: 0.1
  other_shapes_share: 0.2
  roughness: 0.6
losses:
  weights: {depth: 2.0, labels: 1.2, normals: 2.5}
  far_emphasis: 0.1
  drop_emphasis: 4
  rendered_edges: 4
# The first stage keeps what it learned from its own teacher alive. Normals are better learned from the renders.
teaching:
  model: runs/standard_nyuv2/model.safetensors
  tasks: [depth, labels]
  own_shapes: true
  predictions: 0.7
  features: 5
  mixed_share: 0.4
schedule:
  steps: 20000
  minutes: 17
  batch_size: 48
  rendered_share: 0.625
  learning_rate: 0.001
  encoder_learning_rate: 0.00007
  encoder_warm_up: 0.03
  layer_decay: 0.88
  frozen_layers: 0
  freeze_statistics_at: 0.7
  seed: 4
