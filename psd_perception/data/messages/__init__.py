"""The layouts and encodings of ROS messages, without ROS."""
