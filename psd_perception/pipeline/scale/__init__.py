"""The depth's metric scale, and its stability from frame to frame."""
