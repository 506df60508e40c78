# What every dataset config shares. "$name" stands for the top-level setting of that name, however
# a child config or --cfg-options overrides it.
dataset_type = None
data_root = None
classes = None  # The dataset's own, or those in its labels.
train_split = "train"
val_split = None  # No validation. "auto" is the dataset's own split, or else a held-out tenth.
test_split = "test"
# Fixed shares of a split's images. To hold a tenth out, use (0, 0.9), and (0.9, 1) of "train".
train_subset = (0, 1)
val_subset = (0, 1)
# To test on another dataset than the one trained on.
test_dataset_type = "$dataset_type"
test_data_root = "$data_root"
workers = 2  # Or "auto", from the cores and the device.
tiling = dict()  # For large images, such as dict(sizes=[600], overlap=150).
pixels = dict()  # For deep images, such as dict(bands=[4, 3, 2], limits=[0, 3000]).

_dataset = dict(type="$dataset_type", data_root="$data_root", classes="$classes")
_dataset.update(tiling="$tiling", pixels="$pixels")
train_dataloader = dict(
    num_workers="$workers",
    dataset=dict(dataset=dict(_dataset, split="$train_split", subset="$train_subset")),
)
_loader = dict(
    batch_size=1, num_workers="$workers", sampler=dict(type="DefaultSampler", shuffle=False)
)
_dataset.update(test_mode=True, pipeline="$test_pipeline")
val_dataloader = dict(_loader, dataset=dict(_dataset, split="$val_split", subset="$val_subset"))
_dataset.update(type="$test_dataset_type", data_root="$test_data_root")
test_dataloader = dict(_loader, dataset=dict(_dataset, split="$test_split"))
val_evaluator = dict(type="OfficialMetric")
test_evaluator = dict(type="OfficialMetric")
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
del _dataset, _loader
