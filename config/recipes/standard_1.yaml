# The first of the shipped model's three runs: fast learning, on rough images. See docs/training.md.
network:
  encoder: vit_small_patch14_dinov2.lvd142m
  widths: [128, 64, 32]
  input_shapes: [[288, 384], [256, 448], [384, 288]]
  canonical_focal: 312
  floor_class: floor
  classes: [
    wall, floor, cabinet, bed, chair, sofa, table, door, window, bookshelf,
    picture, counter, blinds, desk, shelves, curtain, dresser, pillow, mirror, floor mat,
    clothes, ceiling, books, refrigerator, television, paper, towel, shower curtain, box, whiteboard,
    person, night stand, toilet, sink, lamp, bathtub, bag, other structure, other furniture, other prop,
  ]
schedule:
  steps: 8000
  minutes: 115
  stop_at: 0.65
  batch_size: 4
  learning_rate: 0.0012
  encoder_learning_rate: 0.00007
