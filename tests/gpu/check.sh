#!/usr/bin/env bash
# Checks the bundle's rectool on this machine's GPU. Without arguments it runs every stage, the most telling first, and
# goes on after one that fails. All that it prints is also in the file that REPORT names, which is meant to be enough to
# find a fault without the card. Exits 0 if all passed, 77 if something was skipped, and 1 if something failed or missed
# its target.
set -uo pipefail
readonly STAGES=(tests agreement precisions kernels speed sasrec words sanitizer cores)
readonly SKIPPED=77
REPORT=$(realpath "${REPORT:-gpu-report.txt}")
cd "$(dirname "${BASH_SOURCE[0]}")" || exit 1
export PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1 ROUNDS=${ROUNDS:-3} RECTOOL=$PWD/bin/rectool

summary=()
outcome=0
usable=yes

note() {
  summary+=("$1: $2")
  if [[ $1 == FAILED ]]; then outcome=1; elif [[ $1 == skipped && $outcome == 0 ]]; then outcome=$SKIPPED; fi
}

# attempt NAME SECONDS COMMAND...
attempt() {
  if ! command -v "$3" >/dev/null; then
    note skipped "$1 (there is no $3)"
    return
  fi
  echo "== $1, after $SECONDS s"
  timeout "${@:2}"
  case $? in
    0) note passed "$1" ;;
    "$SKIPPED") note skipped "$1" ;;
    124) note FAILED "$1 (not done in $2 s)" ;;
    *) note FAILED "$1" ;;
  esac
}

on_gpu() { if [[ $usable == yes ]]; then attempt "$@"; else note skipped "$1 (no usable GPU)"; fi; }

# NVIDIA's libraries often come with pip, in directories that the loader does not search. The system's own come first.
find_libraries() {
  local directories
  directories=$(python3 -c 'import nvidia; print(*nvidia.__path__, sep="\n")' 2>/dev/null) || return 0
  local library
  while read -r library; do
    ldconfig -p 2>/dev/null | grep -q "$(basename "$library") " ||
      export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}${library%/*}
  done < <(xargs -d '\n' -I{} find {} -regex '.*/lib\(cublasLt\|cudnn\|curand\|nccl\)\.so\.[0-9]+' <<<"$directories")
}

show_versions() {
  bin/rectool --version
  uname -srm
  lscpu | grep -E '^(Model name|CPU\(s\)|Thread\(s\))'
  nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv,noheader
}

# Only a machine that lacks a GPU or a library skips the rest. After a slow or failed probe, the other stages say more.
diagnose() {
  local verdict
  if verdict=$(bin/rectool diagnose-cuda 2>&1); then
    note passed diagnose-cuda
  elif [[ $verdict =~ used\ \((no_driver|stub_driver|driver_too_old|no_device|device_hidden|library_missing)\) ]]; then
    usable=no
    note skipped "diagnose-cuda: ${BASH_REMATCH[1]}"
  else
    note FAILED diagnose-cuda
  fi
  echo "$verdict"
}

sanitize() {
  if [[ $usable == yes && $(timeout 60 compute-sanitizer bin/rectool_gpu_tests sum_squares 2>&1) == *"not supported"* ]]; then
    note skipped "compute-sanitizer (it does not support this device)"
    return
  fi
  local tool chosen
  for tool in memcheck racecheck initcheck synccheck; do
    chosen='~[large]'
    # initcheck does not see what cuBLAS's kernels for bf16 write, and would call it uninitialized.
    [[ $tool != initcheck ]] || chosen+='~[tensor cores]'
    on_gpu "backend tests under $tool" 600 \
      compute-sanitizer --tool $tool --print-limit 5 --error-exitcode 1 bin/rectool_gpu_tests "$chosen"
  done
}

main() {
  find_libraries
  show_versions
  diagnose
  local stage
  for stage in "$@"; do
    case $stage in
      tests) on_gpu "backend tests" 90 bin/rectool_gpu_tests ;;
      agreement) on_gpu "every preset against the CPU" 120 python3 tests/bench/gpu.py agreement ;;
      precisions) on_gpu "every precision against the CPU" 120 python3 tests/bench/gpu.py precisions ;;
      kernels) on_gpu "time by kernel" 90 python3 tests/bench/gpu.py kernels ;;
      speed) on_gpu "click models against PyTorch" 180 python3 tests/bench/gpu.py speed ;;
      sasrec) on_gpu "SASRec against PyTorch" 180 python3 tests/bench/gpu.py sasrec ;;
      words) on_gpu word2vec 120 python3 tests/bench/gpu.py words ;;
      sanitizer) sanitize ;;
      cores) attempt "threads and workers on this host's cores" 180 python3 tests/bench/cores.py ;;
      *) note FAILED "$stage (the stages are ${STAGES[*]})" ;;
    esac
  done
  printf '\n'
  printf '%s\n' "${summary[@]}"
  echo "It took $SECONDS s. All this is in $REPORT"
  return "$outcome"
}

(($# > 0)) || set -- "${STAGES[@]}"
main "$@" 2>&1 | tee "$REPORT"
