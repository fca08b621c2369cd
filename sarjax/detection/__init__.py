"""From predictions to losses, detections and scores."""
