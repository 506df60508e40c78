"""What the commands that run a config share."""

import argparse
import os
import warnings
from pathlib import Path
from typing import Any

from gwd_ssc.errors import UserError
from gwd_ssc.shipped import find_config

INSTALL_HINT = 'run pip install ".[train]" in the checkout, or "gwd_ssc[train] @ URL" elsewhere'
_MODEL_SUFFIXES = (".safetensors", ".onnx", ".pth", ".pt")


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config", help="a config file, the name of a shipped config, or mmrotate::NAME"
    )
    add_options_argument(parser, "data_root=FOLDER or train_dataloader.batch_size=4")


def add_options_argument(parser: argparse.ArgumentParser, examples: str) -> None:
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help=f"settings to override, such as {examples}",
    )


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    add_options_argument(parser, "data_root=FOLDER or train_dataloader.batch_size=4")
    parser.add_argument("--work-dir", help="for logs and results (default: work_dirs/NAME)")
    parser.add_argument("--amp", action="store_true", help="compute in 16 bits")
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
    parser.add_argument("--local_rank", "--local-rank", type=int, default=0, help=argparse.SUPPRESS)


def is_model(word: str) -> bool:
    return Path(word).suffix.lower() in _MODEL_SUFFIXES


def split_models(words: list[str]) -> tuple[str | None, list[str], list[str]]:
    """`[CONFIG] MODEL... REST...` as its three parts, told apart by the models' suffixes."""
    are_models = list(map(is_model, words))
    if not any(are_models[:2]):
        raise UserError(f"start with a model ({', '.join(_MODEL_SUFFIXES)}), or a config and one")
    start = are_models.index(True)
    end = [*are_models, False].index(False, start)
    return words[0] if start else None, words[start:end], words[end:]


def hide_stack_warnings() -> None:
    """They are about the stack's own insides, and no user can act on them."""
    warnings.filterwarnings("ignore", module=r"mm(cv|det|engine|rotate)\b")
    warnings.filterwarnings("ignore", message="torch.meshgrid")
    warnings.filterwarnings("ignore", category=FutureWarning, module="torchvision")
    warnings.filterwarnings("ignore", category=SyntaxWarning)


def read_config(name: str, options: list[str]) -> Any:
    """Import the stack and read a config."""
    path = find_config(name)
    hide_stack_warnings()
    from gwd_ssc.cli.options import parse_options
    from gwd_ssc.engine.config import load_config

    return load_config(path, parse_options(options))


def read_run_config(args: argparse.Namespace) -> Any:
    os.environ.setdefault("LOCAL_RANK", str(args.local_rank))
    cfg = read_config(args.config, args.cfg_options)
    cfg.launcher = args.launcher
    cfg.work_dir = args.work_dir or cfg.work_dir
    return cfg
