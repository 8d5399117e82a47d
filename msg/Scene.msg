# A room and its objects, in the frame of the header.
std_msgs/Header header

# The camera's tilt in radians. Pitch is positive looking down, roll clockwise as the camera sees it.
float32 camera_pitch
float32 camera_roll

# The room as an upright box: its centre and heading, and its full extent in metres.
geometry_msgs/Pose room_pose
geometry_msgs/Vector3 room_size

SceneObject[] objects
