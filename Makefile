PYTHON ?= python3
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --build-constraint .venv/torch.txt
INSTALL_PIPELINE := CONDA='$(CONDA)' sh scripts/install_pipelines.sh $(BIN)/python

.PHONY: demo playground setup test lint test-conda

demo: .venv/main.done
	$(BIN)/python scripts/demo.py

playground: .venv/serve.done
	$(BIN)/neuron-steer serve --model google-t5/t5-small

setup: .venv/extras.done

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The plugin on official fairseq.
test-conda: .conda/done
	.conda/bin/python -m pytest tests/files tests/text tests/edits tests/records tests/modeling tests/engine tests/plugin

.venv/main.done: setup.cfg constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "This needs Python 3.11 or later: make PYTHON=python3.11, or use environment.yml")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=25.3'
	@# fairseq's build asks for torch too, and would otherwise download another one.
	grep '^torch==' constraints.txt > .venv/torch.txt
	@echo "Installing. On Python 3.11 this compiles fairseq, which takes a few minutes."
	$(INSTALL) --editable .
	@# fairseq looks for a --user-dir given by name beside itself, where an editable install leaves nothing.
	ln -sfn "$(CURDIR)/fairseq_neuron_steer" "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/"
	$(INSTALL_PIPELINE) de_core_news_md en_core_web_md fr_core_news_md
	touch $@

.venv/serve.done: .venv/main.done
	$(INSTALL) --editable '.[serve]'
	touch $@

.venv/extras.done: .venv/serve.done
	$(INSTALL) --editable '.[language,reports,serve,cluster,benchmark,dev]'
	@# A peer for tests and benchmarks. Its own pins are years old.
	$(INSTALL) --no-deps neurox==1.0.9 imbalanced-learn==0.14.2 sklearn-compat==0.1.6
	touch $@

.conda/done: environment.yml setup.cfg
	@test -n '$(CONDA)' || { echo "This needs micromamba, mamba or conda on the PATH."; exit 1; }
	rm -rf .conda
	$(CONDA) env create --yes --quiet --prefix "$(CURDIR)/.conda" --file environment.yml
	touch $@
