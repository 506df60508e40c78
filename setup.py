"""Packaging. The detector stack is an extra: a bare install must leave an existing one alone."""

from pathlib import Path

from setuptools import find_namespace_packages, find_packages, setup

ROOT = Path(__file__).parent
stack = [
    line for line in (ROOT / "requirements.txt").read_text().splitlines() if line[:1].isalpha()
]
config_packages = [f"gwd_ssc.configs.{name}" for name in find_namespace_packages("configs")]

setup(
    name="gwd_ssc",
    description="Oriented-object (GWD) and scene-text (SADA, SSC) detectors for OpenMMLab",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    version="0.2.0",
    license="Apache-2.0",
    # For existing MMRotate checkouts, which run on old Pythons.
    python_requires=">=3.10",
    packages=[*find_packages(include=["gwd_ssc*"]), "gwd_ssc.configs", *config_packages],
    package_dir={"gwd_ssc": "gwd_ssc", "gwd_ssc.configs": "configs"},
    install_requires=[
        "contourpy",
        "defusedxml",
        "filelock",
        "huggingface_hub",
        "numpy",
        "pillow>=10.1",
        "pycocotools",
        "pyyaml",
        "safetensors",
        "scipy",
        "shapely>=2",
        "tqdm",
    ],
    extras_require={
        "train": stack,
        "predict": ["onnxruntime>=1.32", "opencv-python-headless", "rasterio"],
        "openvino": ["openvino>=2026.5"],
        # These two also go into existing checkouts, whose Python may hold them to older releases.
        "geo": ["pyogrio", "rasterio"],
        "onnx": ["onnx", "onnxruntime", "onnxscript"],
        "dev": ["import-linter", "mypy", "pip", "pytest", "pytest-xdist", "ruff", "types-PyYAML"],
    },
    entry_points={"console_scripts": ["gwd-ssc = gwd_ssc.cli:main"]},
)
