# `make demo` and `make test` need only Python and make. docs/development.md describes the rest.
# `$(call python_to,N)` finds a Python from 3.10 to 3.N. It prefers python3, and then the newest.
python_to = $(or $(shell for name in python3 $$(seq -f python3.%g $(1) -1 10); do \
	$$name -c 'import sys; sys.exit(not 10 <= sys.version_info[1] <= $(1))' 2>/dev/null \
	&& echo $$name && break; done), \
	$(error this needs Python 3.10 to 3.$(1), and none was found; install Python 3.$(1)))
PYTHON ?= $(call python_to,14)
MEDIAPIPE_PYTHON ?= $(call python_to,12)
PIP = -m pip install --quiet --disable-pip-version-check
LOCKED = $(PIP) --constraint requirements.lock
DEVICE_TESTS = -m pytest -q -m "not training and not browser and not mediapipe and not slow"

.PHONY: demo test lint test-mediapipe bench driver-state mount-figures soak test-install test-systemd test-pythons test-oldest test-arm lock

demo: .venv/.base
	@.venv/bin/edge-fer demo
	@echo "Run '. .venv/bin/activate' first, to put the edge-fer command on your path."

test: .venv/.all
	.venv/bin/python -m pytest -q --numprocesses 2 --dist loadfile

lint: .venv/.all
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

test-mediapipe: .venv-mediapipe/.ready
	.venv-mediapipe/bin/python -m pytest -q -m mediapipe

bench: .venv-mediapipe/.ready
	.venv-mediapipe/bin/edge-fer bench $(if $(SOURCE),--source "$(SOURCE)")

# Remakes the eye, mouth and follower networks: make driver-state DATA=FOLDER [SPANS=your-spans.csv]
RUN ?= runs/driver-state
driver-state: .venv/.all .venv-mediapipe/.ready
	.venv-mediapipe/bin/python -m training.driver_state.label "$(DATA)" --out "$(RUN)" \
		$(if $(SPANS),--spans "$(SPANS)")
	.venv/bin/python -m training.driver_state.train "$(RUN)"

mount-figures: .venv/.all
	.venv/bin/python -m pytest -q -s -m slow tests/slow/test_mount_figures.py

soak: .venv/.all
	.venv/bin/python -m pytest -q -s -m slow tests/slow/test_soak*.py

test-install: .venv/.all
	.venv/bin/python -m pytest -q -m slow tests/slow/test_install.py

# As root. docs/install.md says what it needs.
test-systemd: .venv/.all
	.venv/bin/python -m pytest -x -v -m slow tests/slow/test_systemd.py

test-arm: .venv/.all
	.venv/bin/python -m pytest -q -s -m slow tests/slow/test_arm.py

test-pythons: test-python3.10 test-python3.12 test-python3.13

# With the newest libraries that pip finds, as users get them.
test-python3.%:
	python3.$* -m venv .venv-3.$*
	.venv-3.$*/bin/python $(PIP) -e '.[test]'
	.venv-3.$*/bin/python $(DEVICE_TESTS)

# Raspberry Pi OS Bookworm's Python and NumPy.
test-oldest:
	python3.11 -m venv .venv-oldest
	.venv-oldest/bin/python $(PIP) -e '.[test]' numpy==1.24.2 'opencv-python-headless<4.12'
	.venv-oldest/bin/python $(DEVICE_TESTS)

# h5py is left out, because TensorFlow's wheels for different Pythons ask for different releases.
lock:
	uv pip compile --quiet --upgrade --universal --python-version 3.10 --no-header --no-annotate \
		--no-emit-package h5py \
		--extra train --extra test --extra lint --output-file requirements.lock pyproject.toml

.venv/.base: pyproject.toml requirements.lock
	@echo "Installing edge-fer and its libraries into .venv. This can take a few minutes."
	@$(PYTHON) -m venv .venv
	@.venv/bin/python $(LOCKED) -e .
	@touch $@

.venv/.all: .venv/.base
	.venv/bin/python $(LOCKED) -e '.[train,test,lint]'
	touch $@

# The mediapipe package needs NumPy 1 and an older Python, so it has an environment of its own.
.venv-mediapipe/.ready: pyproject.toml
	$(MEDIAPIPE_PYTHON) -m venv .venv-mediapipe
	.venv-mediapipe/bin/python $(PIP) -e '.[mediapipe,test]'
	touch $@
