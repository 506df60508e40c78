"""Scores as the benchmarks' own programs give them, and submissions. Nothing here imports torch."""

from gwd_ssc.data.detections import Detections
from gwd_ssc.merging.duplicates import merge_models, merge_tiles
from gwd_ssc.scoring.evaluation import Evaluation, evaluate, score
from gwd_ssc.scoring.loading import read_inputs
from gwd_ssc.scoring.protocols import PROTOCOLS
from gwd_ssc.scoring.submitting import as_submitted, write_submission
from gwd_ssc.scoring.table import format_table

__all__ = [
    "PROTOCOLS",
    "Detections",
    "Evaluation",
    "as_submitted",
    "evaluate",
    "format_table",
    "merge_models",
    "merge_tiles",
    "read_inputs",
    "score",
    "write_submission",
]
