"""Pictures of single objects whose shape is known."""
