"""From scores to probabilities, and how well probabilities are calibrated."""
