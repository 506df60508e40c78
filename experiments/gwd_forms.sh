#!/usr/bin/env bash
# Compare the forms of the GWD loss on a held-out tenth of a DOTA-style folder's training images.
# usage: experiments/gwd_forms.sh DATA_ROOT [EPOCHS]
set -euo pipefail
root=$1 epochs=${2:-4} loss=model.bbox_head.loss_bbox
while read -r name fun tau normalize weight; do
  printf '%s\t' "$name"
  gwd-ssc train retinanet_r18_custom --work-dir "work_dirs/gwd_forms/$name" --cfg-options \
    data_root="$root" train_cfg.max_epochs="$epochs" $loss.fun="$fun" $loss.tau="$tau" \
    $loss.normalize="$normalize" $loss.loss_weight="$weight" |
    grep -o 'official/mAP: [0-9.]*' | tail -n 1
done <<FORMS
normalised log None True 5
log_alone log None False 1
eq6_sqrt sqrt 2 False 2
eq6_log log 1 False 2
FORMS
