"""Trained networks outside a training run: the PyTorch backend, testing and export."""

import gwd_ssc.plugin  # noqa: F401  It stands in for mmcv's ops before any module here needs them.
