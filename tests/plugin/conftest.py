import gwd_ssc.plugin  # noqa: F401  (before any test imports mmcv.ops)
