#!/usr/bin/env bash
# One torchrun a node. usage: GPUS=16 tools/slurm_run.sh PARTITION JOB_NAME train|test ARGUMENTS...
set -euo pipefail
gpus=${GPUS:-8} per_node=${GPUS_PER_NODE:-8}
per_node=$((gpus < per_node ? gpus : per_node))
if ((gpus % per_node)); then
  echo "GPUS=$gpus is not a multiple of GPUS_PER_NODE=$per_node" >&2
  exit 1
fi
on_node='first=$(scontrol show hostnames "$SLURM_STEP_NODELIST" | head -n 1)
  NNODES=$SLURM_NTASKS NODE_RANK=$SLURM_PROCID MASTER_ADDR=${MASTER_ADDR:-$first} exec "$@"'
# SRUN_ARGS is unquoted so that it can hold several arguments.
exec srun -p "$1" --job-name "$2" --ntasks $((gpus / per_node)) --ntasks-per-node 1 \
  --gres "gpu:$per_node" --cpus-per-task $((per_node * ${CPUS_PER_TASK:-5})) --kill-on-bad-exit=1 \
  ${SRUN_ARGS:-} bash -c "$on_node" - "$(dirname "$0")/dist_run.sh" "$per_node" "${@:3}"
