#!/usr/bin/env bash
# Sets up, builds and checks rectool. Run it without arguments for the list of commands.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

readonly LIBRARIES=(
  libboost-dev libcli11-dev libeigen3-dev libfmt-dev libhwy-dev libsimdjson-dev libspdlog-dev libxxhash-dev libyaml-cpp-dev libzstd-dev
  cppzmq-dev libonnx-dev libprotobuf-dev libpugixml-dev libsodium-dev libutf8proc-dev libzmq3-dev nlohmann-json3-dev zlib1g-dev
)
readonly BUILD_PACKAGES=(g++ cmake ninja-build pkg-config ccache "${LIBRARIES[@]}")
readonly ARROW=pyarrow==25.0.1
readonly PACKAGING=(dpkg-dev file)
readonly TEST_PACKAGES=(
  catch2 chromium-driver curl openmpi-bin python3-dev python3-jsonschema python3-prometheus-client python3-pytest
  python3-selenium python3-yaml python3-zmq time zstd "${PACKAGING[@]}"
)
readonly LINT_PACKAGES=(clang-format clang-tidy git python3-venv shellcheck)
readonly TEST_TOOLS=("$ARROW" duckdb numpy onnxruntime pandas polars pybind11==2.13.6 pytest safetensors xxhash)
readonly TEST_PYTHON=-DPython_EXECUTABLE=$PWD/build/venv-tests/bin/python
readonly LINT_TOOLS=(mypy==1.13.0 numpy==2.1.3 ruff==0.8.4)
readonly PEERS=("$ARROW" catboost faiss-cpu fastapi gensim implicit lightgbm matplotlib numpy onnxruntime optuna orjson
  pandas safetensors scikit-learn torch 'uvicorn[standard]' vowpalwabbit xxhash)
readonly PADDLE=(paddlepaddle pyyaml requests setuptools six)

usage() {
  cat <<'END'
usage: ./run.sh COMMAND

  demo       build, generate a click log, check it and train on it
  build      build the executable, build/rectool
  package    make a .deb and a tarball, in build/packages
  test       run all tests on the release build
  sanitize   run them under ASan and UBSan
  arm64      build for arm64, and run the unit tests under qemu
  test-all   all three, and the slow checks
  fuzz       run libFuzzer on each parser, for as many seconds as the next argument says (120)
  lint       check formatting, and run the linters
  format     format all code
  bench      compare speed and results with other tools; more arguments choose the benchmarks
  bundle     make build/bundle, which checks rectool on a GPU host where nothing can be installed
END
}

# Installs those of the packages that are missing.
need() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt here. If this fails, install your system's equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# venv NAME REQUIREMENT...: makes build/venv-NAME, unless it already has exactly these.
venv() {
  local directory=build/venv-$1
  shift
  [[ $(cat "$directory/requirements" 2>/dev/null) != "$*" ]] || return 0
  need python3-venv
  python3 -m venv "$directory"
  "$directory/bin/pip" install --quiet --disable-pip-version-check "$@"
  echo "$*" >"$directory/requirements"
}

# Debian has no Arrow, so its headers and two libraries are taken from Apache's wheel, into build/arrow.
arrow() {
  [[ $(cat build/arrow/version 2>/dev/null) != "$ARROW" ]] || return 0
  venv arrow "$ARROW"
  local wheel library
  wheel=$(echo build/venv-arrow/lib/python*/site-packages/pyarrow)
  rm -rf build/arrow
  mkdir -p build/arrow/lib
  mv "$wheel/include" "$wheel"-*.dist-info/licenses build/arrow
  for library in "$wheel"/lib{arrow,parquet}.so.*; do
    mv "$library" build/arrow/lib
    ln -s "${library##*/}" "build/arrow/lib/$(basename "${library%.*}")"
  done
  rm -r build/venv-arrow
  echo "$ARROW" >build/arrow/version
}

# configure DIRECTORY CMAKE_OPTION...
configure() {
  local directory=$1
  shift
  need "${BUILD_PACKAGES[@]}"
  arrow
  cmake -S . -B "$directory" -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH="$PWD/build/arrow" \
    -DCMAKE_{CXX,CUDA}_COMPILER_LAUNCHER="$(command -v ccache)" "$@"
}

# Paths relative to the checkout let every clone share one cache.
export CCACHE_BASEDIR=$PWD
compile() { cmake --build "$1" --parallel "$(nproc)" --target "${@:2}"; }

build() {
  configure build
  compile build rectool
}

package() {
  build
  need "${PACKAGING[@]}"
  cpack --config build/CPackConfig.cmake
}

# test_build DIRECTORY CMAKE_OPTION...
test_build() {
  need "${TEST_PACKAGES[@]}"
  venv tests "${TEST_TOOLS[@]}"
  configure "$@" -DRECTOOL_TESTS=ON "$TEST_PYTHON"
  compile "$1" all
  ctest --test-dir "$1" --parallel "$(nproc)" --output-on-failure
}

run_tests() { test_build build -DRECTOOL_WERROR="${CI:-OFF}"; }

sanitize() { test_build build/asan -DRECTOOL_CUDA=OFF -DRECTOOL_SANITIZE=address,undefined; }

# TSan cannot see how Arrow's own allocator hands memory between threads, so Arrow is told to use malloc.
find_races() {
  ARROW_DEFAULT_MEMORY_POOL=system TSAN_OPTIONS=suppressions=$PWD/tests/tsan.supp \
    test_build build/tsan -DRECTOOL_CUDA=OFF -DRECTOOL_SANITIZE=thread
}

# The libraries for arm64 are unpacked under build/, so that the system needs no second architecture.
arm64() {
  need "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}" g++-aarch64-linux-gnu mmdebstrap qemu-user
  local root=$PWD/build/arm64-root packages=(catch2 libc6-dev libstdc++6 "${LIBRARIES[@]}")
  if [[ $(cat "$root/packages" 2>/dev/null) != "${packages[*]}" ]]; then
    rm -rf "$root"
    mmdebstrap --quiet --variant=extract --architectures=arm64 --include="${packages[*]}" bookworm "$root"
    # An absolute link would lead out of the tree.
    find "$root" -type l -lname '/*' -printf "$root%l\0%p\0" | xargs -0 -n 2 ln -sfn
    echo "${packages[*]}" >"$root/packages"
  fi
  cmake -S . -B build/arm64 -G Ninja --log-level=ERROR --toolchain cmake/arm64.cmake -DCMAKE_SYSROOT="$root" \
    -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DRECTOOL_TESTS=ON -DRECTOOL_CUDA=OFF
  compile build/arm64 rectool rectool_tests rectool_scoring_tests
  ctest --test-dir build/arm64 --parallel "$(nproc)" --output-on-failure --tests-regex '^(unit|scoring)$'
}

# fuzz SECONDS. An input that breaks a parser is left in build/fuzz. With 0 seconds, only the seeds are tried.
fuzz() {
  local limit=-max_total_time=$1
  (($1 > 0)) || limit=-runs=0
  need clang libclang-rt-dev
  configure build/fuzz -DCMAKE_CXX_COMPILER=clang++ -DRECTOOL_FUZZ=ON -DRECTOOL_CUDA=OFF -DRECTOOL_SANITIZE=address,undefined
  compile build/fuzz rectool_fuzzer
  (
    cd build/fuzz
    ./rectool_fuzzer 2>/dev/null
    basename -a corpus/* | xargs -P "$(nproc)" -I{} env FUZZ_TARGET={} ./rectool_fuzzer corpus/{} \
      "$limit" -timeout=10 -verbosity=0 -print_funcs=0 -print_final_stats=1 -artifact_prefix={}-
  )
}

demo() {
  build
  local directory=build/demo best reached
  best=$(build/rectool synth --shape criteo --rows 200000 --output "$directory" | grep -o 'auc .*')
  build/rectool check-data -c "$directory/config.yaml"
  reached=$(build/rectool train -c "$directory/config.yaml" --output "$directory/run" --overwrite | grep -o 'auc .*')
  printf '\nValidation AUC reached: %.4f\nThe best that the planted signal allows: %.4f\n' "${reached##* }" "${best##* }"
  echo "Its report is $directory/run/report.html"
  echo "Now your own data: build/rectool train --data FILE --label COLUMN"
}

sources() { git ls-files --cached --others --exclude-standard -- "$@"; }

need_linters() {
  need "${LINT_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
  venv lint "${LINT_TOOLS[@]}"
}

lint() {
  need_linters
  sources '*.h' '*.cpp' '*.cu' '*.cuh' | xargs clang-format --dry-run --Werror
  sources '*.sh' '*.bash' .ci/run | xargs shellcheck
  build/venv-lint/bin/ruff format --check
  build/venv-lint/bin/ruff check
  sources '*.py' '*.pyi' ':!tests' | xargs build/venv-lint/bin/mypy --strict --ignore-missing-imports --cache-dir=build/mypy
  venv tests "${TEST_TOOLS[@]}"
  configure build/lint -DRECTOOL_TESTS=ON -DRECTOOL_CUDA=OFF "$TEST_PYTHON"
  python3 .ci/tidy.py build/lint
}

format() {
  need_linters
  sources '*.h' '*.cpp' '*.cu' '*.cuh' | xargs clang-format -i
  build/venv-lint/bin/ruff check --quiet --select I --fix
  build/venv-lint/bin/ruff format
}

bench() {
  need "${TEST_PACKAGES[@]}"
  need wrk
  venv tests "${TEST_TOOLS[@]}"
  configure build -DRECTOOL_TESTS=ON "$TEST_PYTHON"
  compile build rectool rectool_emulated rectool_python
  venv bench "${PEERS[@]}" ${PADDLEREC:+"${PADDLE[@]}"}
  build/venv-bench/bin/python tests/bench/main.py "$@"
}

# An installation like the tarball's, with the GPU's tests. NVIDIA's libraries are the host's.
bundle() {
  need "${TEST_PACKAGES[@]}"
  configure build -DRECTOOL_TESTS=ON
  if ! grep -q '^CMAKE_CUDA_ARCHITECTURES' build/CMakeCache.txt; then
    echo "The bundle needs a build with CUDA: put nvcc on the PATH, and remove build/." >&2
    exit 1
  fi
  compile build rectool rectool_gpu_tests
  local directory=build/bundle
  rm -rf "$directory"
  local component
  for component in rectool libraries gpu_tests; do
    cmake --install build --strip --prefix "$directory" --component "$component" >/dev/null
  done
  sources configs tests/bench | xargs cp --parents -t "$directory"
  cp tests/gpu/check.sh "$directory"
  echo "Copy $directory ($(du -sm "$directory" | cut -f1) MiB) to the host, and run its check.sh"
}

case ${1:-} in
  demo | build | package | bundle | sanitize | arm64 | lint | format) "$1" ;;
  test) run_tests ;;
  test-all)
    run_tests
    sanitize
    arm64
    find_races
    need iproute2 mpich munge slurm-wlm
    venv launchers kubernetes-validate numpy torch
    pytest-3 -q -p no:cacheprovider tests/slow
    fuzz 20
    ;;
  fuzz) fuzz "${2:-120}" ;;
  bench) bench "${@:2}" ;;
  *)
    usage >&2
    exit 2
    ;;
esac
