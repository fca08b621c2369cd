"""Measures of a ship's image: in expectation over speckle, or by Monte Carlo on SLCs."""
