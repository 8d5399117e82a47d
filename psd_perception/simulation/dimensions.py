"""The simulated robot's size and frames. A launch file reads this module, so it imports nothing."""

RADIUS_M = 0.15
ABOVE_CAMERA_M = 0.1  # the robot is this much taller than its camera is high
CLIMB_M = 0.1  # it rolls over what is lower
LOWEST_OBSTACLE_M = 0.07  # for the perception, which needs a margin below that
START_ROOM_M = 0.7  # the robot starts with this much free floor round it, as its camera cannot see its feet
USUAL_CAMERA_HEIGHT_M = 0.4
BASE_FRAME, ODOM_FRAME = "base_link", "odom"
