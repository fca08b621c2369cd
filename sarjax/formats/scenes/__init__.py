"""Scene files, folders of simulated scenes, and their ground truth."""
