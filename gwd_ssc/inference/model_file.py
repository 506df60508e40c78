"""The description inside a .safetensors or .onnx file, in each released version of its format."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from gwd_ssc.errors import UserError
from gwd_ssc.inference.config_keys import describe_model
from gwd_ssc.inference.description import Description
from gwd_ssc.settings import flatten, merged

FORMAT_VERSION = 3
METADATA_KEY = "gwd_ssc"
# The shipped configs of version 1 set these, and so lost objects in dense images.
_FIRST_CAPS = {
    "test_cfg.nms_pre": 2000,
    "test_cfg.max_per_img": 2000,
    "test_cfg.rcnn.max_per_img": 1000,
}


def to_metadata(stored: Mapping[str, Any]) -> dict[str, str]:
    """`stored` is a description as a dict or, for a network that has none, just its `classes`."""
    return {METADATA_KEY: json.dumps({"format_version": FORMAT_VERSION, **stored}, default=str)}


def stored_fields(metadata: Mapping[str, str] | None, path: Path) -> dict[str, Any]:
    """The object in a file's metadata, of any version. It is empty if another program wrote it."""
    stored = json.loads((metadata or {}).get(METADATA_KEY, "{}"))
    if stored.get("format_version", 0) > FORMAT_VERSION:
        raise UserError(f"{path} has format version {stored['format_version']}: upgrade gwd_ssc")
    return stored


def to_description(stored: Mapping[str, Any], path: Path) -> Description | None:
    """None if the file does not describe its network."""
    if not stored.get("model"):
        return None
    fields = {name: value for name, value in stored.items() if name != "format_version"}
    try:
        if stored["format_version"] == 1:
            return _from_version_1(fields)
        return Description.from_dict(fields)  # Version 2 lacks only fields that have defaults.
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def _from_version_1(stored: Mapping[str, Any]) -> Description:
    """Version 1 held parts of the config, and stated nothing of its own."""
    settings = flatten(stored["model"])
    lifted = {key: -1 for key, cap in _FIRST_CAPS.items() if settings.get(key) == cap}
    model = merged(stored["model"], lifted)
    # A run with no test set stored no pipeline.
    dataset = {"pipeline": stored["test_pipeline"] or [], "tiling": stored["tiling"]}
    description = describe_model(model, dataset, stored["classes"], stored["default_scope"])
    return replace(
        description, image_sizes=stored.get("image_sizes"), losses=stored.get("losses", [])
    )


@contextmanager
def blaming_file(path: Path) -> Iterator[None]:
    """Blame the file for whatever goes wrong: a damaged one can raise nearly anything."""
    if not path.is_file():
        raise UserError(f"{path}: no such checkpoint file")
    try:
        yield
    except (UserError, ImportError):
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise UserError(f"{path}: damaged, or not a checkpoint ({cause})") from None
