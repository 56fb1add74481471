#!/usr/bin/env bash
# Uses a wheel in a root folder that has only glibc 2.28, Python 3.10, a C++ compiler and pip's CUDA
# packages. It needs root, for chroot.
#   old_glibc.sh WHEEL
set -euo pipefail
wheel=$(realpath "$1")
source=$(realpath "$(dirname "$0")/../..")
[[ $EUID == 0 ]] || exit 77
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT

# Conda's programs know their own path, so the folder has the same one inside and outside.
tools=$root/tools
"$(command -v micromamba || command -v conda)" create -y -q -p "$tools" --override-channels -c conda-forge \
  python=3.10 pip pytorch-cpu numpy bash coreutils gxx=12 sysroot_linux-64=2.28 >/dev/null
"$tools/bin/pip" install -q --disable-pip-version-check --root-user-action=ignore "${wheel}[cu13]"
mkdir -p "$root$tools" "$root"/{bin,dev,proc,tmp,work}
cp -a "$tools"/x86_64-conda-linux-gnu/sysroot/lib64/. "$root/lib64"
ln -s "$tools/bin/bash" "$root/bin/sh"
ln -s "$tools"/lib/{libz.so.1,libstdc++.so.6,libgcc_s.so.1} "$root/lib64/" # as every distribution has

cp "$source/examples/python/rmsnorm.cu" "$root/work"
awk -v RS='```' '/^python\n/ { sub(/^python\n/, ""); print }' "$source/README.md" >"$root/work/readme.py"
cat >>"$root/work/readme.py" <<'END'
import platform
assert platform.libc_ver() == ("glibc", "2.28"), platform.libc_ver()
rms.save_bundle("rms.kjit", force=True)
for op in rms, kjit.load("rms.kjit"):
    torch.testing.assert_close(op(x=x, w=x[0]), torch.nn.functional.rms_norm(x, (1024,), x[0], 1e-6))
assert kjit.compile("rmsnorm.cu", "rmsnorm<float, 4, 128>", arch="sm_90a").compiler.startswith("NVRTC")
END
cat >"$root/work/steps.sh" <<'END'
cd /work
trap 'kjit daemon stop' EXIT
python readme.py
echo '__global__ void k(int* y) { *y = 1; }' >k.cu
nvcc=$(python -c 'import nvidia; print(nvidia.__path__[0])')/cu13/bin/nvcc
kjit wrap -- "$nvcc" -c k.cu -o first.o
summary=$(kjit wrap -- "$nvcc" -c k.cu -o first.o 2>&1)
echo "$summary"
[[ $summary == *"1 hit"* ]]
END

# shellcheck disable=SC2016  # the inner shell expands these
unshare --mount sh -ec 'mount --bind "$1" "$0$1"; mount --rbind /dev "$0/dev"; mount --rbind /proc "$0/proc"
  exec chroot "$0" "$1/bin/env" -i PATH="$1/bin" HOME=/work bash -e /work/steps.sh' "$root" "$tools"
