#!/usr/bin/env bash
# usage: GPUS=8 tools/slurm_train.sh PARTITION JOB_NAME CONFIG WORK_DIR [options of train.py]
set -euo pipefail
per_node=${GPUS_PER_NODE:-8}
# SRUN_ARGS is unquoted so that it can hold several arguments.
exec srun -p "$1" --job-name "$2" --gres "gpu:$per_node" --ntasks "${GPUS:-8}" \
  --ntasks-per-node "$per_node" --cpus-per-task "${CPUS_PER_TASK:-5}" --kill-on-bad-exit=1 ${SRUN_ARGS:-} \
  python -u "$(dirname "$0")/train.py" "$3" --work-dir "$4" --launcher slurm "${@:5}"
