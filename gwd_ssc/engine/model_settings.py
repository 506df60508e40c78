"""A model's own settings: taken from its config, and put back into the config that tests it.

Its scale, tiling and thresholds hold unless the user overrides them.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine import Config

from gwd_ssc.engine.config import overridden_keys, read_config_file, resolved
from gwd_ssc.engine.named_backbone import use_named_backbone
from gwd_ssc.errors import UserError
from gwd_ssc.inference.config_keys import describe_model, settings_for_testing, with_options
from gwd_ssc.inference.description import Description
from gwd_ssc.inference.model_file import blaming_file, to_description
from gwd_ssc.settings import AUTO, flatten, is_within, sections_with
from gwd_ssc.shipped import shipped_configs

_TEST_SECTIONS = (
    *("image_scale", "tiling", "pixels"),
    *("model.test_scales", "model.test_cfg", "model.roi_head.postprocessor"),
)
# With the first overridden, the model's value of the second need not fit.
_GOES_WITH = {
    "tiling.sizes": "tiling.overlap",
    "model.roi_head.postprocessor.type": "model.roi_head.postprocessor.over",
}


def describe_config(cfg: Config, classes: Sequence[str]) -> Description:
    """The model of a config, whose dataset need not exist."""
    loader = resolved(cfg, "test_dataloader") if cfg.get("test_dataloader") else {}
    dataset: dict[str, Any] = next(sections_with(loader, "pipeline"), {"pipeline": []})
    try:
        return describe_model(resolved(cfg, "model"), dataset, classes, cfg.get("default_scope"))
    except KeyError as error:
        raise UserError(f"prediction needs the model's setting {error}") from None


def training_image_sizes(cfg: Config, stored: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """As a file has them `stored` or, for a stock checkpoint, those of its config's tiles."""
    side = cfg.get("tile_size")
    return stored.get("image_sizes") or (side and {"median": (side, side), "longest": side})


def testing_settings_in(cfg: Config) -> dict[str, Any]:
    """Those of a config under dotted keys, as JSON gives them back."""
    names = {section.partition(".")[0] for section in _TEST_SECTIONS}
    settings = flatten({name: resolved(cfg, name) for name in sorted(names) if name in cfg})
    chosen = {key: value for key, value in settings.items() if is_within(key, _TEST_SECTIONS)}
    return json.loads(json.dumps(chosen, default=str))


def keys_set_by_user(cfg: Config, description: Description) -> set[str]:
    """The options, and what the user's own config file has that the model's file did not."""
    in_file = read_config_file(cfg)
    keys = overridden_keys(cfg, in_file)
    is_shipped = Path(cfg.filename or "").stem in shipped_configs()
    if description.config_settings is not None and not is_shipped:
        then = description.config_settings
        keys |= {
            key for key, value in testing_settings_in(in_file).items() if value != then.get(key)
        }
    keys -= {key for key, value in testing_settings_in(cfg).items() if value == AUTO}
    return keys | {second for first, second in _GOES_WITH.items() if first in keys}


def adopt_model_settings(cfg: Config, stored: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """Put the settings that a file has `stored` into `cfg`. Returns those that changed it."""
    try:
        with blaming_file(path):
            description = to_description(stored, path)
    except UserError:  # The config may still know how to test what prediction cannot describe.
        return {}
    if description is None or not cfg.filename or description.model["type"] != cfg.model["type"]:
        return {}
    _adopt_backbone(cfg, description)
    users_keys = keys_set_by_user(cfg, description)
    if "image_scale" in users_keys and description.resize.scale:  # Planned test scales follow it.
        description = with_options(description, {"image_scale": cfg.image_scale}, exported=False)
    current = testing_settings_in(cfg)
    own = json.loads(json.dumps(settings_for_testing(description)))
    adopted = {
        key: value
        for key, value in own.items()
        if key.partition(".")[0] in cfg
        and not is_within(key, users_keys)
        and value != current.get(key)
    }
    if adopted.get("image_scale"):
        adopted["image_scale"] = tuple(adopted["image_scale"])  # mmcv takes no list.
    else:
        adopted.pop("image_scale", None)
    cfg.merge_from_dict(adopted)
    return adopted


def _adopt_backbone(cfg: Config, description: Description) -> None:
    """A model that was trained with the setting `backbone` is tested without giving it again."""
    own = description.model.get("backbone") or {}
    if own.get("type") == "TimmBackbone" and own.get("name") != cfg.model.backbone.get("name"):
        cfg.backbone = own.get("name")
        use_named_backbone(cfg)
        normalisation = description.normalisation
        cfg.model.data_preprocessor.update(mean=normalisation.mean, std=normalisation.std)
