# Your own folder. About a tenth of the training images is held out for validation.
_base_ = "oriented.py"

dataset_type = "DOTAFolder"  # Or YOLOOBB, COCOPolygons, LabelMe.
image_scale = (512, 512)
train_subset = (0, 0.9)
val_split = "train"
val_subset = (0.9, 1)
workers = 0
train_dataloader = dict(batch_size=4)
