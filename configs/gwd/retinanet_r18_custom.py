# A small RetinaNet for your own oriented boxes; it trains on a CPU. Set `data_root`.
_base_ = [
    "../_base_/models/retinanet_r18.py",
    "../_base_/datasets/oriented_custom.py",
    "../_base_/schedules/quick.py",
]
train_cfg = dict(max_epochs=8, val_interval=4)
