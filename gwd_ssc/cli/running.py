"""What the commands that run a config share."""

import argparse
import os
import warnings
from pathlib import Path
from typing import Any

from gwd_ssc.errors import UserError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the configs inside the package; a checkout has them beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
INSTALL_HINT = 'run pip install ".[train]" in the checkout, or "gwd_ssc[train] @ URL" elsewhere'


def shipped_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(CONFIGS.glob("[!_]*/[!_]*.py"))}


def find_config(name: str) -> Path:
    """A config file, or the shipped config of that name."""
    if Path(name).is_file():
        return Path(name)
    shipped = shipped_configs()
    if name.removesuffix(".py") in shipped:
        return shipped[name.removesuffix(".py")]
    raise UserError(f"{name} is neither a file nor a shipped config: {', '.join(shipped)}")


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a config file, or the name of a shipped config")
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="settings to override, such as data_root=FOLDER or train_dataloader.batch_size=4",
    )


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument("--work-dir", help="for logs and results (default: work_dirs/CONFIG)")
    parser.add_argument("--amp", action="store_true", help="float16 on a GPU, bfloat16 on the CPU")
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
    parser.add_argument("--local_rank", "--local-rank", type=int, default=0, help=argparse.SUPPRESS)


def hide_stack_warnings() -> None:
    """They are about the stack's own insides, and no user can act on them."""
    warnings.filterwarnings("ignore", module=r"mm(cv|det|engine|rotate)\b")
    warnings.filterwarnings("ignore", message="torch.meshgrid")


def read_config(name: str, options: list[str]) -> Any:
    """Import the stack and read a config."""
    path = find_config(name)
    hide_stack_warnings()
    from gwd_ssc.plugin.engine.config import load_config, parse_options

    return load_config(path, parse_options(options))


def read_run_config(args: argparse.Namespace) -> Any:
    os.environ.setdefault("LOCAL_RANK", str(args.local_rank))
    cfg = read_config(args.config, args.cfg_options)
    cfg.launcher = args.launcher
    cfg.work_dir = args.work_dir or cfg.work_dir
    return cfg
