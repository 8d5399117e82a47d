"""What runs a graph: one module for each backend, and the parts that they share."""
