"""What exists only because of XLA. Nothing here is public."""
