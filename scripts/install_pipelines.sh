#!/bin/sh
# Usage: install_pipelines.sh PYTHON PIPELINE...
# Installs spaCy pipelines from conda-forge if $CONDA names a client, and otherwise by spaCy's own download.
# The packages of these names on PyPI are not spaCy's.
set -eu
python=$1
shift
packages=$("$python" -c 'import site; print(site.getsitepackages()[0])')
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for pipeline in "$@"; do
    if [ -d "$packages/$pipeline" ]; then
        continue
    elif [ -n "${CONDA:-}" ]; then
        "$CONDA" create --yes --quiet --no-deps --override-channels --channel conda-forge \
            --prefix "$scratch/$pipeline" "spacy-model-$pipeline=3.8"
        # They are pure data, so they load from any environment.
        find "$scratch/$pipeline" -mindepth 1 -name "$pipeline*" -type d -prune -exec cp -R {} "$packages" \;
    else
        "$python" -m spacy download "$pipeline"
    fi
done
