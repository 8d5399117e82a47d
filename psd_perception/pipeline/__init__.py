"""A frame in, a perception out."""
