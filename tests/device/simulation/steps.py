"""Count the training steps of a config on the simulated GPU.

    cd tests/device && python -m simulation.steps CONFIG data_root=FOLDER [KEY=VALUE ...]

prints those of one step at batches of 2 and 8, with the lines that stall. For a text config,
add `custom_hooks=[] train_dataloader.dataset.negatives_per_positive=0` to skip the mining.
"""

import argparse
import tempfile
from contextlib import suppress

from simulation import counting, install


class _Enough(Exception):
    pass


def read_config(name, options):
    """A shipped config with `options` under dotted keys, made to need no download."""
    from gwd_ssc.engine.config import load_config
    from gwd_ssc.shipped import find_config

    quiet = {"workers": 0, "log_level": "ERROR", "randomness.seed": 0}
    return load_config(find_config(name), {**quiet, "model.backbone.init_cfg": None, **options})


def count_steps(runner, steps):
    """The `Counts` of each of a runner's first steps, hooks included. The first one warms up."""
    loop = runner.train_loop
    run_iter = loop.run_iter
    counted = []

    def counted_iter(*args):
        with counting() as counts:
            run_iter(*args)
        counted.append(counts)
        if len(counted) == steps:
            raise _Enough

    loop.run_iter = counted_iter
    with suppress(_Enough):
        runner.train()
    return counted


def count_step(name, batch_size, options):
    """The `Counts` of a shipped config's second step. Give it data for three batches or more."""
    from gwd_ssc.engine.building import build_runner

    with tempfile.TemporaryDirectory() as folder:
        given = {"work_dir": folder, "train_dataloader.batch_size": batch_size, **options}
        return count_steps(build_runner(read_config(name, given)), 2)[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config")
    parser.add_argument("options", nargs="*")
    parser.add_argument("--batches", nargs="+", type=int, default=[2, 8])
    parser.add_argument("--launches", type=int, default=0, help="list this many of their lines")
    args = parser.parse_args()
    install()
    from gwd_ssc.cli.options import parse_options

    for batch_size in args.batches:
        counts = count_step(args.config, batch_size, parse_options(args.options))
        print(f"A batch of {batch_size}: {counts}")
        for kind, calls in vars(counts).items():
            for site, count in calls.most_common(args.launches if kind == "launches" else None):
                print(f"{count:6} {kind:17} {site}")


if __name__ == "__main__":
    main()
