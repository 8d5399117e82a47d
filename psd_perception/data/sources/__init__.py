"""Where frames come from when they do not come from a topic: one module for each kind of source."""
