"""A scene file's schema and ships, folders of simulated scenes, and their ground truth."""
