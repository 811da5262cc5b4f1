"""Statistical building blocks: interval estimates and sample weights."""
