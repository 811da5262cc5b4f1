"""Streaming metrics, for more rows than fit in memory."""
