"""Statistics and figures, made from arrays alone."""
