# A scene model from scratch. See docs/scene.md.
model: standard
scene:
  kinds:  # each size is depth, width and height
    bathtub: {size: [0.75, 1.5, 0.5], longest: 2.0}
    bed: {size: [2.1, 1.55, 0.95], longest: 2.9, backed: true}
    bookshelf: {size: [0.4, 1.1, 1.7], longest: 2.2, also_called: [bookcase]}
    chair: {size: [0.58, 0.55, 0.85], longest: 0.85, backed: true, also_called: [armchair]}
    desk: {size: [0.7, 1.35, 0.75], longest: 2.2}
    dresser: {size: [0.53, 1.0, 1.1], longest: 2.0, shaped_like: [cabinet, wardrobe]}
    night stand: {size: [0.48, 0.58, 0.66], longest: 1.0, shaped_like: [cabinet bed, side table]}
    sofa: {size: [0.92, 1.85, 0.85], longest: 2.8, backed: true, also_called: [couch], shaped_like: [bench]}
    table: {size: [0.8, 1.25, 0.7], longest: 2.6, also_called: [dining table, coffee table]}
    toilet: {size: [0.7, 0.45, 0.76], longest: 1.1, backed: true}
  wall_classes: [wall, picture, whiteboard, blinds, curtain, door]
  ceiling_classes: [ceiling]
  see_through_classes: [window, mirror]
