# A small R3Det for your own oriented boxes; it trains on a CPU. Set `data_root`.
_base_ = [
    "../_base_/models/r3det_r18.py",
    "../_base_/datasets/oriented_custom.py",
    "../_base_/schedules/quick.py",
]
