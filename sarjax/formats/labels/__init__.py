"""Annotations in the VOC, YOLO and DOTA formats, and data set layouts."""
