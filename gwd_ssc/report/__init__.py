"""One self-contained HTML page about a run. Nothing here imports torch."""

from gwd_ssc.report.page import write_report

__all__ = ["write_report"]
