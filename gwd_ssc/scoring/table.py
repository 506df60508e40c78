"""A result as a table for people."""

from collections.abc import Mapping
from typing import Any


def format_table(result: Mapping[str, Any]) -> str:
    """What `score` returned, in percent."""
    totals = {name: value for name, value in result.items() if isinstance(value, float)}
    sections = [section for section in (result.get("AP"), totals) if section]
    width = max(len(name) for section in sections for name in [result["metric"], *section])
    lines = [f"{result['metric']:{width}}  {'%':>6}"]
    for section in sections:
        lines.append("-" * (width + 8))
        lines += [f"{name:{width}}  {100 * value:6.2f}" for name, value in section.items()]
    return "\n".join(lines)
