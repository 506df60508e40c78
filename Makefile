PYTHON ?= python3
BIN := .venv/bin
UV := .stacks/uv/bin/uv
CONDA := micromamba create -q -y -c conda-forge
# Two processes of one thread each finish sooner than one of two.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-all lint setup lock benchmark rivals gpu

demo: setup
	@$(BIN)/gwd-ssc demo

test: lint .stacks/bare/installed .stacks/predict/installed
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

# usage: make rivals ORIENTED="MODEL DATASET" TEXT="MODEL DATASET"
rivals: .stacks/rivals/installed
	.stacks/rivals/bin/python benchmarks/rivals.py \
		$(if $(ORIENTED),--oriented $(ORIENTED)) $(if $(TEXT),--text $(TEXT))

# Needs no network and no data. On a machine with the stack installed: python benchmarks/gpu.py
gpu: setup
	$(BIN)/python benchmarks/gpu.py $(OPTIONS)

setup: .venv/installed

# Takes the latest releases that resolve. The stack asks for both OpenCV wheels, which overwrite
# each other; the list has only the one that needs no display.
lock: $(UV)
	$(UV) pip compile -q setup.py --all-extras --universal --upgrade --no-header --no-annotate \
		--python-version "$$(cat .python-version)" --no-emit-package opencv-python -o requirements.lock

# Made from another folder, since pyenv would ask for the Python in .python-version here.
$(UV):
	@cd / && $(PYTHON) -m venv "$(CURDIR)/.stacks/uv"
	@.stacks/uv/bin/pip install -q uv

# uv finds the Python in .python-version, or fetches it.
.venv/installed: .python-version requirements.lock setup.py | $(UV)
	@echo "Installing into .venv. PyTorch is large, so the first time takes a few minutes."
	@$(UV) venv -q --clear --python "$$(cat .python-version)" .venv
	@$(UV) pip install -q --compile-bytecode --python .venv --no-deps -r requirements.lock -e .
	@touch $@

# What a user gets with no extra, on the latest Python, and with the `predict` extra alone. The
# tests put the wheel on the path of each.
.stacks/bare/installed: requirements.lock setup.py | $(UV)
	@$(UV) venv -q --clear --python 3.15 $(@D)
	@$(UV) pip install -q --compile-bytecode --python $(@D) -c requirements.lock -r setup.py
	@touch $@

.stacks/predict/installed: .python-version requirements.lock setup.py | $(UV)
	@$(UV) venv -q --clear --python "$$(cat .python-version)" $(@D)
	@$(UV) pip install -q --compile-bytecode --python $(@D) -c requirements.lock -r setup.py --extra predict
	@touch $@

# Ultralytics and RapidOCR are installed here alone, without the OpenCV that needs a display.
.stacks/rivals/installed: .python-version requirements.lock | $(UV)
	@$(UV) venv -q --clear --python "$$(cat .python-version)" $(@D)
	@$(UV) pip install -q --python $(@D) --no-deps -r requirements.lock -e .
	@echo opencv-python > $(@D)/excluded.txt
	@$(UV) pip install -q --python $(@D) --excludes $(@D)/excluded.txt ultralytics rapidocr
	@touch $@

.stacks/upstream/bin/python:
	$(CONDA) -p ./.stacks/upstream python=3.11 mmcv=2.0.1 torchvision pip

.stacks/peer/bin/python:
	$(CONDA) -p ./.stacks/peer python=3.11 mmcv=2.2.0 torchvision pip

# The one fix is made on MMRotate's 1.x branch, but not in its last wheel.
.stacks/upstream/installed: | .stacks/upstream/bin/python
	$(@D)/bin/pip install -q "numpy<2" "opencv-python-headless<4.11" "setuptools<80" \
		mmdet==3.1.0 mmrotate==1.0.0rc1 -e .
	sed -i.old "s/from collections import Sequence/from collections.abc import Sequence/" \
		$(@D)/lib/python3.11/site-packages/mmrotate/models/detectors/refine_single_stage.py
	@touch $@

.stacks/peer/installed: | .stacks/peer/bin/python
	$(@D)/bin/pip install -q onedl-mmdetection onedl-mmrotate -e ".[geo,onnx]"
	@touch $@
