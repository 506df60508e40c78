"""Faults in what the user gave us, as opposed to bugs."""

from collections.abc import Iterator
from contextlib import contextmanager

FAULTS_SHOWN = 10


class UserError(Exception):
    """A fault in the user's input. The message is complete: file, line and cause."""


class Faults(list[str]):
    """Collects faults, so that one run reports all of them rather than the first."""

    @contextmanager
    def at(self, where: object) -> Iterator[None]:
        """Record a `UserError` as it is, or a `ValueError` as a fault at `where`, and go on."""
        try:
            yield
        except UserError as error:
            self.append(str(error))
        except ValueError as error:
            self.append(f"{where}: {error}")

    def raise_if_any(self) -> None:
        if self:
            more = len(self) - FAULTS_SHOWN
            tail = [f"... and {more} more"] if more > 0 else []
            raise UserError("\n".join(self[:FAULTS_SHOWN] + tail))
