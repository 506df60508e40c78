"""Every label format by name. Help texts read this table, so it imports nothing slow."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from gwd_ssc.data.reader import Reader

AUTO = "auto"  # In place of a format's name: tell it from the files.


class LabelFormat(NamedTuple):
    """One row of the table.

    Attributes:
        registered: Its `dataset_type` in a config.
        protocol: The key of `scoring.PROTOCOLS`, if it is a benchmark.
        module, attribute: Where in `gwd_ssc.data.formats` its reader is.
    """

    registered: str
    protocol: str | None
    module: str
    attribute: str = "READER"

    @property
    def reader(self) -> "Reader":
        module = import_module(f"gwd_ssc.data.formats.{self.module}")
        return getattr(module, self.attribute)


LABEL_FORMATS = {
    "dota1.0": LabelFormat("DOTA10", "dota", "dota", "VERSION_1_0"),
    "dota1.5": LabelFormat("DOTA15", "dota", "dota", "VERSION_1_5"),
    "dota2.0": LabelFormat("DOTA20", "dota", "dota", "VERSION_2_0"),
    "hrsc2016": LabelFormat("HRSC2016", "hrsc2016", "hrsc2016"),
    "ucas-aod": LabelFormat("UCASAOD", "ucas-aod", "ucas_aod"),
    "icdar2013": LabelFormat("ICDAR2013", "icdar2013", "icdar2013"),
    "icdar2015": LabelFormat("ICDAR2015", "icdar2015", "icdar2015"),
    "mlt2017": LabelFormat("MLT2017", "mlt2017", "mlt2017"),
    "msra-td500": LabelFormat("MSRATD500", "icdar2015", "msra_td500"),
    "ctw1500": LabelFormat("CTW1500", "ctw1500", "ctw1500"),
    "totaltext": LabelFormat("TotalText", "totaltext", "totaltext"),
    "art": LabelFormat("ArT", "art", "art"),
    "cocotext": LabelFormat("COCOText", "cocotext", "cocotext"),
    "dota": LabelFormat("DOTAFolder", None, "dota"),
    "yolo-obb": LabelFormat("YOLOOBB", None, "yolo_obb"),
    "coco": LabelFormat("COCOPolygons", None, "coco"),
    "labelme": LabelFormat("LabelMe", None, "labelme"),
    "voc": LabelFormat("VOCXML", None, "voc"),
    "cvat": LabelFormat("CVATXML", None, "cvat"),
    "label-studio": LabelFormat("LabelStudio", None, "label_studio"),
    "ppocr": LabelFormat("PPOCRLabel", None, "ppocr"),
    "mmocr": LabelFormat("MMOCRJSON", None, "mmocr"),
    "geojson": LabelFormat("GeoJSON", None, "geojson"),
    "soda-a": LabelFormat("SODAA", None, "soda_a"),
}
