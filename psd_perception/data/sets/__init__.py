"""Data sets: frames with ground truth, to train on and to score with."""
