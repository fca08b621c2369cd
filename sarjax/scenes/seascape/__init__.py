"""Seascapes: lifelike detected images of ships, harbours and open sea, by the reflectivity path."""
