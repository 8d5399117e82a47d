format_version: 1
start: null
network:
  architecture: psd
  encoder: vit_tiny_patch16_224
  encoder_depth: 3
  tasks: [depth, labels, normals]
  widths: [16, 16, 16]
  diffusion:
    within_task: true
    across_tasks: true
    strides: [16, 8, 4]
    window: 3
    steps: 9
    beta: 0.05
    sigma_squared: 2.0
    tolerance: 0.01
  label_dropout: 0.0
  attention_fusion: false
  multi_level_correction: false
  convolution_branch: false
  input_shapes:
  - [64, 96]
  canonical_focal: 78.0
  focal_range: [45.0, 140.0]
  long_lens_bias: 0.0
  nearest_range: 0.7
  classes: [wall, floor, box]
  floor_class: floor
augmentation:
  zoom: [0.62, 1.06, 1.8]
  roll_deg: 2.5
  strong_roll_share: 0.12
  strong_roll_deg: 22.0
  low_camera_share: 0.1
  close_up_share: 0.08
  other_shapes_share: 0.15
  photometric: true
  roughness: 1.0
losses:
  weights: {depth: 2.5, labels: 1.0, normals: 2.0}
  coarse_scales: 0.25
  depth: shape_and_edges
  far_emphasis: 0.0
  depth_normals: 0.0
  normals: chord
  class_balance: 0.25
  dice: 0.75
teaching: null
schedule:
  steps: 2
  minutes: null
  batch_size: 2
  optimiser: adamw
  learning_rate: 0.0015
  encoder_learning_rate: 6.0e-05
  rate_steps: []
  encoder_warm_up: 0.025
  layer_decay: 0.85
  frozen_layers: 0
  weight_decay: 0.05
  freeze_statistics_at: 0.37
  pretrained: false
  seed: 0
