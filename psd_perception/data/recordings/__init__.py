"""Bags, videos and folders, with their calibration, TF and true depth."""
