# Table II's TDA-C: random crops at one scale, in which every text counts.
_base_ = "mask_rcnn_r101_deform_no-parts_ctw1500.py"

sada_scales = [(600, 1000)]
sada_ranges = [(0, None)]
train_dataloader = dict(dataset=dict(negatives_per_positive=0, seek_text=False))
train_cfg = dict(max_epochs=12)
milestones = [10]
