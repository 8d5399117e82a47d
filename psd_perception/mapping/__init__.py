"""A map of the place: depth and labels from many poses, fused into a floor plan, a labelled cloud and objects."""
