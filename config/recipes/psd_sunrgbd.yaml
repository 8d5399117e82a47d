# The PSD paper's two-task run on SUN RGB-D: 50 epochs, then 30 with the encoder at a tenth of its rate.
extends: psd_resnet50.yaml
network:
  tasks: [depth, labels]
  classes: [
    wall, floor, cabinet, bed, chair, sofa, table, door, window, bookshelf,
    picture, counter, blinds, desk, shelves, curtain, dresser, pillow, mirror, floor mat,
    clothes, ceiling, books, refrigerator, television, paper, towel, shower curtain, box, whiteboard,
    person, night stand, toilet, sink, lamp, bathtub, bag,
  ]
schedule:
  steps: 105700
  rate_steps: [{at: 0.625, encoder: 0.1}]
