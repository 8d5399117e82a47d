# A scene model from scratch, for a GPU. See docs/scene.md.
model: standard
scene:
  kinds:  # each size is depth, width and height
    bathtub: {size: [0.75, 1.5, 0.5], longest: 2.0}
    bed: {size: [2.1, 1.55, 0.95], longest: 2.9, backed: true}
    bookshelf: {size: [0.4, 1.1, 1.7], longest: 2.2, also_called: [bookcase]}
    chair: {size: [0.58, 0.55, 0.85], longest: 0.85, backed: true, also_called: [armchair]}
    desk: {size: [0.7, 1.35, 0.75], longest: 2.2}
    dresser: {size: [0.53, 1.0, 1.1], longest: 2.0}
    night stand: {size: [0.48, 0.58, 0.66], longest: 1.0, shaped_like: [cabinet bed, side table]}
    sofa: {size: [0.92, 1.85, 0.85], longest: 2.8, backed: true, also_called: [couch], shaped_like: [bench]}
    table: {size: [0.8, 1.25, 0.7], longest: 2.6, also_called: [dining table, coffee table]}
    toilet: {size: [0.7, 0.45, 0.76], longest: 1.1, backed: true}
    person: {size: [0.35, 0.55, 1.65], longest: 0.9, also_called: [people, human]}
    door: {size: [0.1, 0.85, 2.05], longest: 1.3}
    cabinet: {size: [0.5, 1.1, 0.85], longest: 3.6, stands: false, also_called: [cupboard], shaped_like: [wardrobe]}
    refrigerator: {size: [0.68, 0.75, 1.75], longest: 1.2, also_called: [fridge]}
    television: {size: [0.2, 0.85, 0.58], longest: 1.6, stands: false, also_called: [tv, tv monitor]}
  detector: true
  fine_meshes: true
  wall_classes: [wall, picture, whiteboard, blinds, curtain, door]
  ceiling_classes: [ceiling]
  see_through_classes: [window, mirror]
schedule:
  steps: 20000
  views: 3
  example_minutes: 3
  frames: 64
  shapes: 32
  rendered_share: 0.7
  derived_share: 0.5
  coarse_until: 0.6
  cell_share: 0.5
  learning_rate: 0.0012
  mesh_learning_rate: 0.002
  weight_decay: 0.05
