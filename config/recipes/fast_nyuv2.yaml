# The first stage of `fast`, on NYUv2 alone.
extends: standard_nyuv2.yaml
start: runs/standard_nyuv2/model.safetensors
network:
  input_shapes: [[192, 256], [160, 288], [256, 192]]
  canonical_focal: 208
  focal_range: [130, 290]
  long_lens_bias: 0.18  # measured after the run, in which it plays no part
schedule:
  minutes: 2
  learning_rate: 0.0007
  encoder_learning_rate: 0.00005
  freeze_statistics_at: 0.3
  seed: 2
