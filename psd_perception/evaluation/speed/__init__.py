"""Measuring speed and memory, beside the rivals."""
