#!/bin/sh
# Pins the development tools, beside the image's own versions. Pass --upgrade for the newest. Needs uv.
set -eu
cd "$(dirname "$0")/.."
uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml --extra dev \
    --constraint deploy/image/requirements.txt --output-file .ci/constraints.txt "$@"
