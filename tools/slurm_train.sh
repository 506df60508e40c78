#!/usr/bin/env bash
# usage: GPUS=8 tools/slurm_train.sh PARTITION JOB_NAME CONFIG WORK_DIR [options of train.py]
exec "$(dirname "$0")/slurm_run.sh" "$1" "$2" train "$3" --work-dir "${4:?the work folder}" "${@:5}"
