#!/usr/bin/env bash
# One node's share of a run. usage: tools/dist_run.sh RANKS train|test ARGUMENTS...
set -euo pipefail
exec python -m torch.distributed.run --nproc_per_node "$1" \
  --nnodes "${NNODES:-1}" --node_rank "${NODE_RANK:-0}" \
  --master_addr "${MASTER_ADDR:-127.0.0.1}" --master_port "${PORT:-29500}" \
  "$(dirname "$0")/$2.py" --launcher pytorch "${@:3}"
