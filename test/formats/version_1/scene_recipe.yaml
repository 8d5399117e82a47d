format_version: 1
model: standard
scene:
  kinds:
    bathtub:
      size: [0.75, 1.5, 0.5]
      longest: 2.0
      backed: false
      also_called: []
      shaped_like: []
    bed:
      size: [2.1, 1.55, 0.95]
      longest: 2.9
      backed: true
      also_called: []
      shaped_like: []
    bookshelf:
      size: [0.4, 1.1, 1.7]
      longest: 2.2
      backed: false
      also_called: [bookcase]
      shaped_like: []
    chair:
      size: [0.58, 0.55, 0.85]
      longest: 0.85
      backed: true
      also_called: [armchair]
      shaped_like: []
    desk:
      size: [0.7, 1.35, 0.75]
      longest: 2.2
      backed: false
      also_called: []
      shaped_like: []
    dresser:
      size: [0.53, 1.0, 1.1]
      longest: 2.0
      backed: false
      also_called: []
      shaped_like: [cabinet, wardrobe]
    night stand:
      size: [0.48, 0.58, 0.66]
      longest: 1.0
      backed: false
      also_called: []
      shaped_like: [cabinet bed, side table]
    sofa:
      size: [0.92, 1.85, 0.85]
      longest: 2.8
      backed: true
      also_called: [couch]
      shaped_like: [bench]
    table:
      size: [0.8, 1.25, 0.7]
      longest: 2.6
      backed: false
      also_called: [dining table, coffee table]
      shaped_like: []
    toilet:
      size: [0.7, 0.45, 0.76]
      longest: 1.1
      backed: true
      also_called: []
      shaped_like: []
  wall_classes: [wall, picture, whiteboard, blinds, curtain, door]
  ceiling_classes: [ceiling]
  see_through_classes: [window, mirror]
  relation: true
  classes: [wall, floor, cabinet, bed, chair, sofa, table, door, window, bookshelf,
    picture, counter, blinds, desk, shelves, curtain, dresser, pillow, mirror, floor
      mat, clothes, ceiling, books, refrigerator, television, paper, towel, shower
      curtain, box, whiteboard, person, night stand, toilet, sink, lamp, bathtub,
    bag, other structure, other furniture, other prop]
  feature_channels: 768
schedule: {steps: 4000, minutes: null, views: 2, frames: 16, shapes: 8, learning_rate: 5.0e-05,
  mesh_learning_rate: 0.002, weight_decay: 0.1, joint_from: 0.7, seed: 0}
