# Attention and multi-level correction at the settings of Liu, Ding and Dou (2024). docs/papers.md says what we chose.
network:
  architecture: correction
  encoder: swin_tiny_patch4_window7_224.ms_in1k
  tasks: [depth]
  input_shapes: [[448, 608]]
  canonical_focal: 500
  focal_range: [440, 580]
  # The paper's three ablations.
  convolution_branch: true
  attention_fusion: true
  multi_level_correction: true
augmentation:
  zoom: [0.9, 1.03, 1.18]
  strong_roll_share: 0
  low_camera_share: 0
  close_up_share: 0
  roughness: 0
losses:
  weights: {depth: 10}
  coarse_scales: 0.5
  depth: scale_invariant
  depth_normals: 1
schedule:  # 30 epochs of 50,000 frames, with the rate down a tenth every 5
  steps: 93750
  batch_size: 16
  optimiser: adam
  learning_rate: 0.0001
  encoder_learning_rate: 0.0001
  rate_steps:
    - {at: 0.167, encoder: 0.9, rest: 0.9}
    - {at: 0.333, encoder: 0.81, rest: 0.81}
    - {at: 0.5, encoder: 0.729, rest: 0.729}
    - {at: 0.667, encoder: 0.656, rest: 0.656}
    - {at: 0.833, encoder: 0.59, rest: 0.59}
  weight_decay: 0.0001
  layer_decay: 1
  frozen_layers: 0
  freeze_statistics_at: 1
