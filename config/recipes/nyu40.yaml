# Not a recipe to run: the 40 classes of NYU Depth v2 (Gupta et al., CVPR 2013), for recipes to extend.
network:
  floor_class: floor
  classes: [
    wall, floor, cabinet, bed, chair, sofa, table, door, window, bookshelf,
    picture, counter, blinds, desk, shelves, curtain, dresser, pillow, mirror, floor mat,
    clothes, ceiling, books, refrigerator, television, paper, towel, shower curtain, box, whiteboard,
    person, night stand, toilet, sink, lamp, bathtub, bag, other structure, other furniture, other prop,
  ]
