# The shipped scene model: a run of scene_cpu.yaml goes on, with other renders.
extends: scene_cpu.yaml
start: runs/scene_first/model.safetensors
schedule:
  example_minutes: 15
  minutes: 24
  learning_rate: 0.0005
  mesh_learning_rate: 0.001
  seed: 1
