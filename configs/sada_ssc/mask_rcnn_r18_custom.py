# The small text detector, for your own polygons. Set `data_root`.
_base_ = "mask_rcnn_r18_icdar2015.py"

dataset_type = "LabelMe"  # Or COCOPolygons, DOTAFolder, YOLOOBB.
data_root = None
train_subset = (0, 0.9)
val_split = "train"
val_subset = (0.9, 1)
model = dict(roi_head=dict(bbox_head=dict(num_classes=None), mask_head=dict(num_classes=None)))
