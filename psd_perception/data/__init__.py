"""Images, calibrations, frame sources and data sets."""
