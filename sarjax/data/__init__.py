"""Data sets of chips and tiles, simulated or from labelled folders, and their export."""
