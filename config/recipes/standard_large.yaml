# The second stage at the larger input: the first takes over what `fast` learned of a robot's views, and goes on.
extends: fast.yaml
start: runs/standard_nyuv2/model.safetensors
task_vector:
  before: runs/fast_nyuv2/model.safetensors
  after: runs/fast/model.safetensors
network:
  input_shapes: [[336, 448], [288, 512], [448, 336]]
  canonical_focal: 364
  focal_range: [228, 500]
  long_lens_bias: 0.12
  edge_blur: 7
schedule:
  minutes: 24
  batch_size: 4
  rendered_share: 0.5
  learning_rate: 0.00015
  encoder_learning_rate: 0.000015
  seed: 4
