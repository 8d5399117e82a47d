# The shipped scene model: what scene.yaml makes for standard_nyuv2, adapted to the encoder of `standard`.
extends: scene.yaml
start: runs/scene_nyuv2/model.safetensors
schedule:
  steps: 800
  views: 1
  learning_rate: 0.00002
  mesh_learning_rate: 0.0005
  joint_from: 0.5
