"""Metrics of probabilities, scores and decisions."""
