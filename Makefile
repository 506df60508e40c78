PYTHON ?= python3
BIN := .venv/bin
CONDA := micromamba create -q -y -c conda-forge
# Two processes of one thread each finish sooner than one of two.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

.PHONY: demo test test-all lint setup benchmark gpu

demo: setup
	@$(BIN)/gwd-ssc demo

test: lint
	$(PYTEST)

# Also in checkouts of upstream MMRotate and of the fork. Needs micromamba.
test-all: .stacks/upstream/installed .stacks/peer/installed test

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# usage: make benchmark DATA=FOLDER [OPTIONS="--models A B"]. See docs/performance.md.
benchmark: .stacks/peer/installed
	.stacks/peer/bin/python benchmarks/run.py "$(DATA)" $(OPTIONS)

gpu: setup .stacks/peer/installed
	$(BIN)/python -c "import torch; print(torch.cuda.get_device_name())"
	$(BIN)/pytest -q -m cuda
	.stacks/peer/bin/python benchmarks/run.py "$(DATA)" --device cuda $(OPTIONS)

setup: .venv/installed

# The stack installs both OpenCV wheels over each other, and a server has no libGL for one of them.
.venv/installed: setup.py requirements.txt
	@echo "Installing into .venv. PyTorch is large, so the first time takes a few minutes."
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install -e ".[train,geo,onnx,dev]" > .venv/install.log 2>&1 || { tail -n 30 .venv/install.log; exit 1; }
	@$(BIN)/python -c "import cv2" 2> /dev/null || $(BIN)/pip install -q --force-reinstall --no-deps \
		"$$($(BIN)/pip freeze | grep -i ^opencv-python-headless)"
	@touch $@

# The one fix is made on MMRotate's 1.x branch, but not in its last wheel.
.stacks/upstream/installed:
	$(CONDA) -p ./$(@D) python=3.11 mmcv=2.0.1 torchvision pip
	$(@D)/bin/pip install -q "numpy<2" "opencv-python-headless<4.11" "setuptools<80" \
		mmdet==3.1.0 mmrotate==1.0.0rc1 -e .
	sed -i.old "s/from collections import Sequence/from collections.abc import Sequence/" \
		$(@D)/lib/python3.11/site-packages/mmrotate/models/detectors/refine_single_stage.py
	@touch $@

.stacks/peer/installed:
	$(CONDA) -p ./$(@D) python=3.11 mmcv=2.2.0 torchvision pip
	$(@D)/bin/pip install -q onedl-mmdetection onedl-mmrotate -e ".[geo,onnx]"
	@touch $@
