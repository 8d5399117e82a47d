"""The nodes. No other package imports ROS."""
