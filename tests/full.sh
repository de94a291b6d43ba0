#!/usr/bin/env bash
# Every test, the slow ones and all GPU targets included, and then the figures that the docs quote: accuracy on TEXT,
# and speed against each peer, which it writes into docs/performance.md and README.md. Use a machine that is doing nothing
# else, and that has nvcc 13, micromamba and 12 GB of memory. It builds version 1.0.0 too, to see that it refuses newer
# files by name, unless INGOT_RELEASED_BUILD names a folder that has its bin/ingot.
#
#   tests/full.sh TEXT [NODE_TESTS]
set -euo pipefail

if (($# < 1 || $# > 2)) || [[ ! -f $1 ]]; then
  echo "Usage: tests/full.sh TEXT [NODE_TESTS]. TEXT is a file of prose to score, such as the test split of WikiText-2." >&2
  echo "NODE_TESTS is a folder of ONNX's operator tests." >&2
  exit 2
fi
text=$(realpath "$1")
node_tests=${2:+$(realpath "$2")}
cd "$(dirname "$0")/.."

INGOT_TEST_GRAPHS=600 INGOT_TEST_LONG=1 tests/run.sh -m ""
tests/as_boards.sh

python=$(tests/environment.sh tests/requirements.txt)/bin/python
[[ -z $node_tests ]] || "$python" -m tests.graphs.node_tests "$node_tests" --device={reference,cpu,vulkan,sm_87,gfx1103}
ctest --preset test -C full -L full --parallel "$(nproc)" --no-tests=error
cmake --preset test -B build/file-by-file -DCMAKE_UNITY_BUILD=OFF  # each file includes what it needs
cmake --build build/file-by-file --parallel "$(nproc)"
tests/package/run.sh
tests/package/boards.sh
tests/fuzz/run.sh 10
tests/gpu/all_targets.sh
tests/device/prepare.sh sm_90 compute_80  # and its bundle is rehearsed on an emulated H100
cmake --build build/device --parallel "$(nproc)" --target ingot_stand_ins ingot_mock_cublaslt
INGOT_BUILD=$PWD/build/device INGOT_REHEARSED_GPU=sm_90 "$python" -m pytest --quiet tests/device/test_rehearsal.py
"$python" -m tests.gpu.mutate
code=$("$python" -c 'import argparse; print(argparse.__file__)')
"$python" -m tests.bench.accuracy "$text" "$code" --windows 20 --plot docs/quantization.svg
"$python" -m tests.bench.int8_networks "$text"
toolchains/setup.sh peers
"$python" -m tests.bench.speed --write
"$python" -m tests.bench.inner_loops
"$python" -m tests.bench.large_model
"$python" -m tests.bench.large_model --quant w4a8
"$python" -m tests.bench.shards
