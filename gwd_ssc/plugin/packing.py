"""The last step of a test pipeline that stock tools may also give a bare image."""

from typing import Any

from mmdet.datasets.transforms import PackDetInputs
from mmengine.registry import TRANSFORMS

from gwd_ssc.io.levels import DEFAULT_RULE

_OF_A_BARE_IMAGE = {"exif": False, "pixel_rule": DEFAULT_RULE, "tile": None}


@TRANSFORMS.register_module()
class PackKnownInputs(PackDetInputs):
    """`PackDetInputs`, with defaults for the keys that only our datasets give."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        return super().transform({**_OF_A_BARE_IMAGE, **results})
