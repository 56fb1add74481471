#!/usr/bin/env bash
# Installs a wheel outside the checkout, and runs pytest there. Given a build that has the tests, it
# first packs the wheel from that, and compiles nothing.
#   run.sh BUILD_FOLDER|WHEEL [PYTEST_ARGUMENT...]
set -euo pipefail
source=$(realpath "$(dirname "$0")/../..")
given=$(realpath -e "${1:?usage: run.sh BUILD_FOLDER|WHEEL [PYTEST_ARGUMENT...]}")
shift
toolchains=$source/build/toolchains
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export PIP_DISABLE_PIP_VERSION_CHECK=1

if [[ -d $given ]]; then
  mkdir files
  cp -r "$source/python/kjit" files
  cmake --install "$given" --component wheel --prefix files >/dev/null
  "$toolchains/wheel/bin/pip" wheel -q --no-deps --no-build-isolation -Cwheel.cmake=false \
    -Cwheel.platlib=true -Cwheel.packages="$work/files/kjit" "$source"
else
  cp "$given" .
fi

if [[ -e $toolchains/pytorch/.complete ]]; then
  "$toolchains/pytorch/bin/python" -m venv --system-site-packages --without-pip venv
else # the tests of PyTorch are skipped
  "$toolchains/wheel/bin/python" -m venv venv
  venv/bin/pip install -q cloudpickle numpy pandas pytest
fi
venv/bin/python -m pip install -q --no-index ./kjit-*.whl
[[ $(venv/bin/kjit --version) == "kjit "* ]]
venv/bin/python -B -m pytest -q "$source/tests/python" "$@"
