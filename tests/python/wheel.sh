#!/usr/bin/env bash
# Installs the last commit into fresh environments, from a wheel and from a git URL, and runs the
# sampler and a C host outside the checkout.
# pip must reach its index. FXCC_PYTHON may name a Python that has
# PyTorch, to try the backend's entry point too.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH
export FXCC_CACHE_DIR=$work/cache PIP_DISABLE_PIP_VERSION_CHECK=1
url=git+file://$root@$(git -C "$root" rev-parse HEAD)
cp "$root/examples/sampler.fx" .

sample() {
    "$1/bin/fxcc" run sampler.fx --device cpu --seed 7 | grep -E '^out0: i64\[4\]'
    "$1/bin/python" - <<'END'
import pathlib

import fxcc
import numpy as np

sampler = fxcc.compile(pathlib.Path("sampler.fx").read_text().replace("bf16", "f16"))
logits = np.zeros((2, 32000), np.float16)
logits[0, 5] = logits[1, 777] = 60
assert np.from_dlpack(sampler(logits, np.ones(2, np.float32))[0]).tolist() == [5, 777]
assert all((pathlib.Path(fxcc.__file__).parent / n).exists() for n in ("py.typed", "_native.pyi"))
END
}

python3 -m venv from-wheel
from-wheel/bin/pip wheel --quiet --no-deps --wheel-dir dist "$url"
wheel=$(echo dist/fxcc-*-abi3-*.whl)
from-wheel/bin/pip install --quiet "${wheel}[cuda13]" numpy
sample from-wheel
FXCC_NVRTC=$(echo from-wheel/lib/python3*/site-packages/nvidia/cu13/lib) \
    from-wheel/bin/fxcc compile sampler.fx --emit ptx -o sampler.ptx
grep -q '\.entry' sampler.ptx
(
    PKG_CONFIG_PATH=$(from-wheel/bin/fxcc paths --only pkgconfig)
    export PKG_CONFIG_PATH
    cc "$(from-wheel/bin/fxcc paths --only examples)/host.c" -o host $(pkg-config --cflags --libs fxcc)
    ./host emu | grep '^0.0321'
)
echo "$wheel works"

if [[ ${FXCC_PYTHON:-} ]]; then
    from-wheel/bin/pip install --quiet --no-deps --target beside "$wheel"
    PYTHONPATH=beside "$FXCC_PYTHON" - <<'END'
import torch

x = torch.randn(3, 5)
torch.testing.assert_close(torch.compile(lambda x: x.softmax(-1), backend="fxcc")(x), x.softmax(-1))
from fxcc.backend import default

assert default.graphs[0].parts
print('backend="fxcc" works')
END
fi

python3 -m venv from-git
from-git/bin/pip install --quiet "$url" numpy
sample from-git
echo "the git URL works"
