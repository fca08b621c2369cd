"""A run's config, loop, checkpoints and evaluation, and sweeps of runs."""
