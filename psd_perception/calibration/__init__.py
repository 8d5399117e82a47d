"""Structure from motion over a whole recording, and what it tells of the lens, the mounting and the depth."""
