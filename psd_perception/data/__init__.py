"""What is read at run time: images, calibrations, messages and recordings."""
