# The same object keeps its id from one scene to the next.
uint32 id

# A label id, as in labels/label_info, and the confidence in the detection from 0 to 1.
uint8 label
float32 score

# An upright box: its centre and heading, and its full extent in metres.
geometry_msgs/Pose pose
geometry_msgs/Vector3 size

# The surface, in metres in the box's own frame.
shape_msgs/Mesh mesh
