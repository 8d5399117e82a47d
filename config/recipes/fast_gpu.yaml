# The same for `fast`, with fewer blocks. No shipped weights come from it.
extends: standard_gpu.yaml
network:
  encoder_depth: 9
  input_shapes: [[192, 256], [160, 288], [256, 192]]
  canonical_focal: 208
  focal_range: [130, 290]
schedule:
  encoder_learning_rate: 0.00012
  seed: 3
