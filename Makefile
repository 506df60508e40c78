PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint setup

demo: setup
	@$(BIN)/gwd-ssc demo

test: lint
	$(BIN)/pytest -q

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed

# The stack installs both OpenCV wheels over each other, and a server has no libGL for one of them.
.venv/installed: setup.py requirements.txt
	@echo "Installing into .venv. PyTorch is large, so the first time takes a few minutes."
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install -e ".[train,dev]" > .venv/install.log 2>&1 || { tail -n 30 .venv/install.log; exit 1; }
	@$(BIN)/python -c "import cv2" 2> /dev/null || $(BIN)/pip install -q --force-reinstall --no-deps \
		"$$($(BIN)/pip freeze | grep -i ^opencv-python-headless)"
	@touch $@
