"""Results as topics, pictures, files and bags."""
