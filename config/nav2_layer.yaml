# A Nav2 costmap layer for this camera. nav2.launch.py adds it to your local costmap. To do that by
# hand, paste it under the costmap's ros__parameters, and list psd_layer in `plugins` before inflation.
# It is a layer of its own, so that the camera never clears what another sensor has marked.
psd_layer:
  plugin: nav2_costmap_2d::ObstacleLayer
  enabled: true
  combination_method: 1  # the highest cost of all layers
  # The node has filtered by height above the floor. Nav2 filters again, in the layer and in each source, by z in the
  # costmap's frame. That is not the floor: odom's origin is often at the axle, and a ramp moves the robot off it.
  min_obstacle_height: -1000.0
  max_obstacle_height: 1000.0
  observation_sources: psd_marking psd_clearing
  psd_marking:
    topic: /psd/obstacles
    data_type: PointCloud2
    marking: true
    clearing: false
    min_obstacle_height: -1000.0
    max_obstacle_height: 1000.0
    obstacle_min_range: 0.0
    # Under raytrace_max_range, so that whatever is marked can be cleared.
    obstacle_max_range: 3.0
  psd_clearing:
    topic: /psd/scan
    data_type: LaserScan
    marking: false
    clearing: true
    inf_is_valid: true  # +Inf is free space. NaN is unknown, and clears nothing.
    min_obstacle_height: -1000.0
    max_obstacle_height: 1000.0
    # Set this to blind_range_m in the node's diagnostics, or to the scan's range_min if that is more, as
    # nav2.launch.py does. Nearer than that, a low obstacle passes under the image, and must stay on the map.
    raytrace_min_range: 2.0
    raytrace_max_range: 3.4
