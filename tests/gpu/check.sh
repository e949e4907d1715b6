#!/usr/bin/env bash
# Checks the bundle's rectool on this machine's GPU, within eight minutes. Exits 0 if all passed, 77 if something was
# skipped, and 1 if something failed or missed its target.
set -uo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")" || exit 1
export PYTHONDONTWRITEBYTECODE=1 ROUNDS=${ROUNDS:-3} RECTOOL=$PWD/bin/rectool

readonly SKIPPED=77
summary=()
outcome=0

note() {
  summary+=("$1: $2")
  if [[ $1 == FAILED ]]; then outcome=1; elif [[ $1 == skipped && $outcome == 0 ]]; then outcome=$SKIPPED; fi
}

# stage NAME SECONDS COMMAND...
stage() {
  if ! command -v "$3" >/dev/null; then
    note skipped "$1 (there is no $3)"
  elif [[ $usable == no ]]; then
    note skipped "$1 (no usable GPU)"
  else
    echo "== $1"
    timeout "${@:2}"
    case $? in
      0) note passed "$1" ;;
      "$SKIPPED") note skipped "$1" ;;
      124) note FAILED "$1 (not done in $2 s)" ;;
      *) note FAILED "$1" ;;
    esac
  fi
}

usable=no
verdict=$(timeout 65 bin/rectool diagnose-cuda --timeout 15)
code=$?
echo "$verdict"
if ((code == 0)); then
  usable=yes
  note passed diagnose-cuda
elif [[ $verdict =~ used\ \((no_driver|stub_driver|driver_too_old|no_device|device_hidden|library_missing)\) ]]; then
  note skipped "diagnose-cuda: ${BASH_REMATCH[1]}"
else
  note FAILED diagnose-cuda
fi
stage "backend tests" 40 bin/rectool_gpu_tests
stage "backend tests under compute-sanitizer" 100 compute-sanitizer --error-exitcode 1 bin/rectool_gpu_tests
stage "every preset against the CPU" 80 python3 tests/bench/gpu.py agreement
stage "benchmarks" 190 python3 tests/bench/gpu.py speed

printf '\n'
printf '%s\n' "${summary[@]}"
exit "$outcome"
