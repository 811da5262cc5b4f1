"""Models that turn features into class probabilities."""
