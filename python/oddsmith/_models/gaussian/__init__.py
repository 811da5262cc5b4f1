"""Gaussian classifiers and the multivariate normal distribution."""
