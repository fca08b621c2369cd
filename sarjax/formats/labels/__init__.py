"""Labels as VOC, YOLO, DOTA, labelme, CVAT and Label Studio keep them, and data set layouts."""
