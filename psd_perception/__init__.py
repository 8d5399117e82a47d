"""Metric depth, labels, normals and point clouds from one ordinary camera."""
