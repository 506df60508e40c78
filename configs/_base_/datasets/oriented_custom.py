# Your own folder, in any format. It validates on its own split, or else on a held-out tenth.
_base_ = "oriented.py"

dataset_type = "auto"
image_scale = (512, 512)
val_split = "auto"
workers = "auto"
train_dataloader = dict(batch_size=4)
