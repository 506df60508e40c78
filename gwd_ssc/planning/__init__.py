"""From a dataset's measurements and a time budget to a config's settings. No torch is needed."""

from gwd_ssc.planning.facts import DataFacts, measure_data, task_of
from gwd_ssc.planning.plan import SIZES, Machine, Plan, Request
from gwd_ssc.planning.planner import advice_for, default_size, make_plan

__all__ = [
    "SIZES",
    "DataFacts",
    "Machine",
    "Plan",
    "Request",
    "advice_for",
    "default_size",
    "make_plan",
    "measure_data",
    "task_of",
]
