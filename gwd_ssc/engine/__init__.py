"""Running a config: reading and checking it, the runner, its hooks, checkpoints and mining."""

import gwd_ssc.plugin  # noqa: F401  It stands in for mmcv's ops before any module here needs them.
