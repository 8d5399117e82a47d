# The last of the shipped model's three runs, at the input size that it is used at.
network:
  encoder: vit_small_patch14_dinov2.lvd142m
  widths: [128, 64, 32]
  input_shapes: [[336, 448], [288, 512], [448, 336]]
  canonical_focal: 312
  focal_range: [222, 480]
  floor_class: floor
  classes: [
    wall, floor, cabinet, bed, chair, sofa, table, door, window, bookshelf,
    picture, counter, blinds, desk, shelves, curtain, dresser, pillow, mirror, floor mat,
    clothes, ceiling, books, refrigerator, television, paper, towel, shower curtain, box, whiteboard,
    person, night stand, toilet, sink, lamp, bathtub, bag, other structure, other furniture, other prop,
  ]
augmentation:
  zoom: [0.66, 1.03, 1.6]
  roll_deg: 2.0
  strong_roll_share: 0.07
  low_camera_share: 0.06
  close_up_share: 0.04
  other_shapes_share: 0.1
  roughness: 0.4
losses:
  far_emphasis: 0.6
schedule:
  steps: 4000
  minutes: 27
  batch_size: 4
  learning_rate: 0.00025
  encoder_learning_rate: 0.000014
  freeze_statistics_at: 0
  seed: 2
