#!/usr/bin/env bash
# Builds the wheel, installs it outside the checkout, and runs pytest there with these arguments.
set -euo pipefail
source=$(realpath "$(dirname "$0")/../..")
toolchains=$source/build/toolchains
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
wheel=$("$source/scripts/wheel" -Ccmake.build-type=None) # optimising would double the time

cd "$work"
if [[ -e $toolchains/pytorch/.complete ]]; then
  "$toolchains/pytorch/bin/python" -m venv --system-site-packages venv
else # the tests of PyTorch are skipped
  "$toolchains/wheel/bin/python" -m venv venv
  venv/bin/pip install -q --disable-pip-version-check numpy pandas pytest
fi
venv/bin/pip install -q --disable-pip-version-check --no-index "$source/$wheel"
[[ $(venv/bin/kjit --version) == "kjit "* ]]
venv/bin/python -B -m pytest -q "$source/tests/python" "$@"
