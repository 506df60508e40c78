"""Which labelled objects a detector can learn from."""

import numpy as np
import shapely

from gwd_ssc.data.records import Record
from gwd_ssc.geometry.polygons import regions

# In square pixels. A smaller object has no shape to learn, and its box breaks box coders.
SMALLEST_AREA = 0.5


def learnable(record: Record) -> np.ndarray:
    """One bool an object: it is neither ignored nor degenerate."""
    areas = shapely.area(regions(record.polygons))
    return ~record.ignore & (areas >= SMALLEST_AREA)
