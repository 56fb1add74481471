#!/usr/bin/env bash
# Packs the wheel from a build that has the tests, installs it outside the checkout, and runs pytest.
#   run.sh BUILD_FOLDER [PYTEST_ARGUMENT...]
set -euo pipefail
source=$(realpath "$(dirname "$0")/../..")
build=$(realpath "${1:?usage: run.sh BUILD_FOLDER [PYTEST_ARGUMENT...]}")
shift
toolchains=$build/toolchains
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export PIP_DISABLE_PIP_VERSION_CHECK=1

mkdir files
cp -r "$source/python/kjit" files
cmake --install "$build" --component wheel --prefix files >/dev/null
"$toolchains/wheel/bin/pip" wheel -q --no-deps --no-build-isolation -Cwheel.cmake=false \
  -Cwheel.platlib=true -Cwheel.packages="$work/files/kjit" "$source"

if [[ -e $toolchains/pytorch/.complete ]]; then
  "$toolchains/pytorch/bin/python" -m venv --system-site-packages --without-pip venv
else # the tests of PyTorch are skipped
  "$toolchains/wheel/bin/python" -m venv venv
  venv/bin/pip install -q numpy pandas pytest
fi
venv/bin/python -m pip install -q --no-index ./kjit-*.whl
[[ $(venv/bin/kjit --version) == "kjit "* ]]
venv/bin/python -B -m pytest -q "$source/tests/python" "$@"
