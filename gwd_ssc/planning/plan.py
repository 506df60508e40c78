"""A plan: settings, each with its reason."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from textwrap import fill
from typing import Any, NamedTuple

SIZES = ("small", "medium", "large")
_WIDTH = 98  # With room for a comment's mark.


class Machine(NamedTuple):
    """`speed` is that of one rank, in units of a core with AVX2. None is not measured."""

    has_gpu: bool = False
    ranks: int = 1
    speed: float | None = None


class Request(NamedTuple):
    """`given` holds, under their dotted keys, the settings that the user has chosen."""

    task: str
    size: str
    minutes: float | None = None
    given: Mapping[str, Any] = {}


class Workload(NamedTuple):
    """What a task's rules tell those for the run's length.

    Attributes:
        sample_side: of a view or a crop.
        samples_a_pass: in an epoch that visits every image, if the user counts in those.
        samples_to_converge: the length of a run with no budget.
        test_pixels: that the network sees of an average image.
    """

    sample_side: int
    samples_a_pass: int
    samples_to_converge: int
    test_pixels: float


@dataclass
class Plan:
    given: Mapping[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    steps: int = 0
    seconds: float | None = None

    def choose(self, key: str, value: Any, reason: str = "") -> Any:
        """Gives the value that holds, which is the user's if there is one."""
        if key in self.given:
            return self.given[key]
        self.settings[key] = value
        if reason:
            self.reasons[key] = reason
        return value

    def lines(self) -> list[str]:
        lines = []
        for key, reason in self.reasons.items():
            lines.append(f"{key} = {self.settings[key]!r}")
            lines += fill(reason, _WIDTH, initial_indent="    ", subsequent_indent="    ").split(
                "\n"
            )
        if self.seconds is not None:
            lines.append(f"Expected: about {self.steps:,} steps in {_duration(self.seconds)}.")
        return lines


def multiple_of_32(side: float) -> int:
    return max(1, round(side / 32)) * 32


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.1f} hours"
