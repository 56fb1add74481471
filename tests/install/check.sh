#!/usr/bin/env bash
# Uses kjit as its users get it: check.sh BUILD_FOLDER installed|package|nvcc|fetched
set -euo pipefail
build=$1
source=$(realpath "$(dirname "$0")/../..")
work=$(realpath "$(mktemp -d)")
export KJIT_HOME=$work/home
trap '"$build/bin/kjit" daemon stop >/dev/null; rm -rf "$work"' EXIT
cd "$work"
cp -r "$source/tests/install/consumer" .

# expect WHAT TEXT fails unless the text has that in it.
expect() { [[ $2 == *"$1"* ]] || { echo "expected '$1' in: $2" >&2 && return 1; }; }

# Moved after it is installed, so that no path can have been built in.
install_and_move() {
  cmake --install "$build" --prefix first >/dev/null
  mv first prefix
  export PKG_CONFIG_PATH
  PKG_CONFIG_PATH=$(dirname "$(find "$work/prefix" -name kjit.pc)")
  read -ra flags <<<"$(pkg-config --cflags --libs kjit)"
}

installed() {
  install_and_move
  cmake -S consumer -B by_cmake -G Ninja -DCMAKE_PREFIX_PATH="$work/prefix"
  cmake --build by_cmake
  expect "$work/prefix/bin/kjitd 42" "$(by_cmake/consumer)"
  c++ -std=c++17 -x c++ consumer/main.cu "${flags[@]}" -o by_pkg_config
  expect "$work/prefix/bin/kjitd 42" "$(./by_pkg_config)"
}

nvcc() {
  local program
  if ! program=$(PATH=$PATH:/usr/local/cuda/bin type -P nvcc); then
    echo "there is no nvcc"
    exit 77
  fi
  install_and_move
  "$program" -std=c++17 consumer/main.cu "${flags[@]}" -o by_nvcc
  expect "$work/prefix/bin/kjitd 42" "$(./by_nvcc)"
}

package() {
  cpack --config "$build/CPackConfig.cmake" -B "$work"
  dpkg -x kjit_*.deb root
  local usr=$work/root/usr
  for file in man/man1/kjit-sweep.1 man/man1/kjitd.1 bash-completion/completions/kjit \
    zsh/vendor-completions/_kjit fish/vendor_completions.d/kjit.fish systemd/user/kjitd.service; do
    test -s "$usr/share/$file"
  done
  test -z "$(find root -type l)"
  expect "status=pass" "$("$usr/bin/kjit" smoke --backend host)"
  expect "Best: gemv" "$("$usr/bin/kjit" sweep "$usr/share/kjit/kernel_sources/gemv/split_k.toml" \
    --backend host --cache warm --set N=64 --set K=2048 --set DWN=2 --set TILE=1)"
  local pid
  pid=$("$usr/bin/kjit" daemon status | sed -n 's/.* as pid \([0-9]*\).*/\1/p')
  expect "$usr/bin/kjitd" "$(readlink "/proc/$pid/exe")"
  # The cache names each source that was compiled.
  [[ $("$usr/bin/kjit" cache list --rows 1000 --json -) != *"$source/"* ]]
}

fetched() {
  mkdir repository
  tar -C "$source" --exclude='./build*' --exclude='./.*' -c . | tar -C repository -x
  git -C repository init -q -b main
  git -C repository add -A
  git -C repository -c user.name=test -c user.email=test@localhost commit -qm kjit
  cmake -S consumer -B by_fetch -G Ninja -DKJIT_URL="file://$work/repository" -DCMAKE_UNITY_BUILD=ON
  cmake --build by_fetch --target consumer -j "$(nproc)"
  expect "$work/by_fetch/_deps/kjit-build/bin/kjitd 42" "$(by_fetch/consumer)"
}

"$2"
