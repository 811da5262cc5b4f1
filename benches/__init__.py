"""Benchmarks of oddsmith's public API against peer libraries: `python -m benches [pattern ...]`."""
