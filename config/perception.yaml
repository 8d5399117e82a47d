# The main node's parameters at their defaults. Copy this, edit it, and pass it as params_file:=.
/**/perception:
  ros__parameters:
    image_topic: /camera/image_raw
    camera_info_topic: ""
    compressed: false
    calibration: ""
    hfov_deg: 0.0
    image_kind: auto
    frame_id: ""
    model: standard
    backend: auto
    max_rate: 0.0
    max_width: 1920
    depth_encoding: 32FC1
    cloud_stride: 2
