"""A result as a table for people."""

from collections.abc import Mapping
from typing import Any


def format_table(result: Mapping[str, Any]) -> str:
    """What `score` returned, in percent."""
    rows = [*result.get("AP", {}).items()]
    rows += [(key, result[key]) for key in ("mAP", "precision", "recall", "hmean") if key in result]
    return "\n".join(f"{name:20}{100 * value:7.2f}" for name, value in rows)
