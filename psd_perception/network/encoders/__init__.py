"""The pretrained encoders, each made into a feature pyramid."""
