# Pattern-structure diffusion at the settings of Zhou et al. (CVPR 2020). docs/papers.md says what we chose.
extends: nyu40.yaml
network:
  encoder: resnet50.a1_in1k
  widths: [256, 128, 64]
  input_shapes: [[416, 416]]
  canonical_focal: 450
  focal_range: [330, 680]
  diffusion: {within_task: true, across_tasks: true, strides: [16, 8, 4], window: 3, steps: 9, beta: 0.05, sigma_squared: 2}
augmentation:  # scale, flip, crop and rotation alone
  zoom: [0.75, 1.0, 1.5]
  strong_roll_share: 0
  low_camera_share: 0
  close_up_share: 0
  photometric: false
losses:
  weights: {depth: 1, labels: 1, normals: 1}
  coarse_scales: 1
  depth: berhu
  normals: l1
  class_balance: 0
  dice: 0
schedule:  # 200 epochs of NYUv2, then 100 with the encoder at a tenth of its rate
  steps: 59625
  batch_size: 4
  optimiser: sgd
  learning_rate: 0.01
  encoder_learning_rate: 0.0001
  rate_steps: [{at: 0.667, encoder: 0.1}]
  weight_decay: 0.0001
  layer_decay: 1
  frozen_layers: 0
  freeze_statistics_at: 1
