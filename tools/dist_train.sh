#!/usr/bin/env bash
# usage: tools/dist_train.sh CONFIG GPUS [options of train.py]
exec "$(dirname "$0")/dist_run.sh" "${2:?the number of GPUs}" train "$1" "${@:3}"
