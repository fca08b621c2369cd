"""The result files that commands write."""
