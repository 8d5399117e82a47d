# A scene model in under an hour on one core, from about a thousand renders. See docs/scene.md.
extends: scene.yaml
schedule:
  minutes: 35
  views: 1
  example_minutes: null
  frames: 8
  shapes: 4
  rendered_share: 0.625
  coarse_until: 0.88
  cell_share: 0.3
  joint_from: 0.8
  learning_rate: 0.0007
  mesh_learning_rate: 0.0015
