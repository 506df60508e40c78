"""How detections are matched with labels: one module for each official program."""
