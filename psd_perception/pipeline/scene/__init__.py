"""From one frame's perception to its room and furniture in 3D."""
