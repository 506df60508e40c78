#!/usr/bin/env bash
# usage: tools/dist_test.sh CONFIG CHECKPOINT GPUS [options of test.py]
exec "$(dirname "$0")/dist_run.sh" "${3:?the number of GPUs}" test "$1" "$2" "${@:4}"
