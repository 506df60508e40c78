#!/usr/bin/env bash
# usage: GPUS=8 tools/slurm_test.sh PARTITION JOB_NAME CONFIG CHECKPOINT [options of test.py]
exec "$(dirname "$0")/slurm_run.sh" "$1" "$2" test "$3" "${4:?the checkpoint}" "${@:5}"
