# Adapts a model to your own camera and rooms, from a few minutes of colour and depth. See docs/training.md.
start: standard
augmentation:
  zoom: [0.8, 1.03, 1.4]
  strong_roll_share: 0.05
  low_camera_share: 0
  close_up_share: 0.04
  roughness: 0.4
schedule:
  steps: 200
  learning_rate: 0.0001
  encoder_learning_rate: 0.00001
  frozen_layers: 7
  freeze_statistics_at: 0
