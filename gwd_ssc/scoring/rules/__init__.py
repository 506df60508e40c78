"""How detections are matched with labels: one module for each official program."""

from gwd_ssc.scoring.rules import cocotext, ctw1500, icdar2013, icdar2015, totaltext, voc

__all__ = ["cocotext", "ctw1500", "icdar2013", "icdar2015", "totaltext", "voc"]
