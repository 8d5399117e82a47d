format_version: 1
start: runs/standard/model.safetensors
network:
  architecture: psd
  encoder: vit_small_patch14_dinov2.lvd142m
  encoder_depth: 12
  tasks: [depth, labels, normals]
  widths: [128, 64, 32]
  diffusion:
    within_task: true
    across_tasks: true
    strides: [16, 8, 4]
    window: 3
    steps: 9
    beta: 0.05
    sigma_squared: 2.0
    tolerance: 0.01
  label_dropout: 0.1
  attention_fusion: false
  multi_level_correction: false
  convolution_branch: false
  input_shapes:
  - [192, 256]
  - [160, 288]
  - [256, 192]
  canonical_focal: 208.0
  focal_range: [130.0, 290.0]
  long_lens_bias: 0.18
  nearest_range: 0.7
  classes: [wall, floor, cabinet, bed, chair, sofa, table, door, window, bookshelf,
    picture, counter, blinds, desk, shelves, curtain, dresser, pillow, mirror, floor
      mat, clothes, ceiling, books, refrigerator, television, paper, towel, shower
      curtain, box, whiteboard, person, night stand, toilet, sink, lamp, bathtub,
    bag, other structure, other furniture, other prop]
  floor_class: floor
augmentation:
  zoom: [0.64, 1.03, 1.65]
  roll_deg: 2.0
  strong_roll_share: 0.12
  strong_roll_deg: 25.0
  low_camera_share: 0.2
  close_up_share: 0.12
  other_shapes_share: 0.25
  photometric: true
  roughness: 0.7
losses:
  weights: {depth: 1.5, labels: 1.2, normals: 2.5}
  coarse_scales: 0.25
  depth: shape_and_edges
  far_emphasis: 0.4
  depth_normals: 0.3
  normals: chord
  class_balance: 0.25
  dice: 0.75
teaching: {model: runs/teacher/model.safetensors, predictions: 1.0, features: 8.0,
  mixed_share: 0.5}
schedule:
  steps: 12000
  minutes: 2.0
  batch_size: 32
  optimiser: adamw
  learning_rate: 0.0007
  encoder_learning_rate: 5.0e-05
  rate_steps: []
  encoder_warm_up: 0.04
  layer_decay: 0.88
  frozen_layers: 0
  weight_decay: 0.05
  freeze_statistics_at: 0.3
  pretrained: true
  seed: 2
