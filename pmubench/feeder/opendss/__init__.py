"""Reading OpenDSS files safely, and the engine that solves them."""
