# The shipped model `standard`: a blend of two models, for an input that lies between theirs. It is not trained further.
extends: standard_large.yaml
start: runs/standard_large/model.safetensors
task_vector:
  before: runs/standard_large/model.safetensors
  after: runs/fast/model.safetensors
  scale: 0.3
network:
  input_shapes: [[288, 384], [256, 448], [384, 288]]
  canonical_focal: 312
  focal_range: [195, 430]
  long_lens_bias: 0.15
  edge_blur: 7
schedule:
  steps: 0
