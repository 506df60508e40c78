import numpy as np
import pytest
import shapely


@pytest.fixture
def assert_same():
    """Compares two results: the same classes, and scores and outlines up to rounding."""

    def compare(first, second, tolerance=0.01):
        assert len(first) and first.names == second.names
        np.testing.assert_allclose(first.scores, second.scores, atol=1e-4)
        gaps = [
            shapely.hausdorff_distance(*map(shapely.Polygon, pair))
            for pair in zip(first.polygons, second.polygons, strict=True)
        ]
        assert max(gaps) < tolerance

    return compare
