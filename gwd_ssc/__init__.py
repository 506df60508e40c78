"""Oriented-object and scene-text detectors for MMRotate and MMDetection.

Importing this package is cheap. `gwd_ssc.plugin` registers everything that configs name.
"""

__version__ = "0.1.0"
