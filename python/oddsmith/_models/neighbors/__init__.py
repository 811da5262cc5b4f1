"""Exact nearest neighbor search and classification."""
