"""Rendered rooms with exact ground truth. Neither the node nor the pipeline imports this."""
