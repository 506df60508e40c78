custom_imports = dict(imports=["gwd_ssc.plugin"])
runner_type = "DetectorRunner"

# True, False, or "auto": wherever the hardware makes it faster. It applies to training.
amp = False
# Further epochs on a cyclic rate, whose weights are averaged. The GWD paper uses 12.
swa_epochs = 0

default_hooks = dict(
    logger=dict(type="LoggerHook", interval=50),
    checkpoint=dict(type="CheckpointHook", interval=1, max_keep_ckpts=2),
    swa=dict(type="SWAHook", epochs="$swa_epochs"),
    # Each rank has batch-norm statistics of its own. All must validate with those that are saved.
    sync_buffers=dict(type="SyncBuffersHook"),
    finite_loss=dict(type="FiniteLossHook"),
    model_file=dict(type="ModelFileHook"),
    report=dict(type="ReportHook"),
    visualization=dict(type="DrawHook"),
)
visualizer = dict(type="Visualizer", vis_backends=[dict(type="LocalVisBackend")])
log_processor = dict(window_size=50)
log_level = "INFO"
env_cfg = dict(
    mp_cfg=dict(mp_start_method="fork", opencv_num_threads=0),
    dist_cfg=dict(backend="nccl"),
)
load_from = None
resume = False
