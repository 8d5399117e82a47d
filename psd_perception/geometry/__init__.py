"""Cameras, normals and clouds, in NumPy and OpenCV."""
