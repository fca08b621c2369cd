"""Annotations in the COCO, VOC, YOLO and DOTA formats, and data set layouts."""
