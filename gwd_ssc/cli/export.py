"""Write a model as ONNX, with standard operators only, and check it against PyTorch.

With --out FILE.safetensors, write a config and a checkpoint as one model file instead.
"""

import argparse
from pathlib import Path

from gwd_ssc.cli.options import parse_options
from gwd_ssc.cli.running import add_options_argument, hide_stack_warnings, split_models
from gwd_ssc.errors import UserError
from gwd_ssc.shipped import find_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        nargs="+",
        metavar="MODEL",
        help="a .safetensors file, or a config and a checkpoint",
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: beside the model")
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")
    parser.add_argument(
        "--int8", type=Path, metavar="DATA", help="quantise, calibrating on this dataset or folder"
    )
    add_options_argument(parser, "model.test_scales=[(720,1280)]")


def run(args: argparse.Namespace) -> None:
    config, models, rest = split_models(args.model)
    if rest or len(models) > 1:
        raise UserError("give one model, or a config and one checkpoint")
    if Path(models[0]).suffix.lower() == ".onnx":
        raise UserError(f"{models[0]} is exported already")
    out = args.out or Path(models[0]).with_suffix(".int8.onnx" if args.int8 else ".onnx")
    endings = (".onnx",) if args.int8 else (".onnx", ".safetensors")
    if out.suffix.lower() not in endings:
        raise UserError(f"--out must end with {' or '.join(endings)}, got {out}")
    if out.exists() and not args.overwrite:
        raise UserError(f"{out} exists: choose another --out, or add --overwrite")
    hide_stack_warnings()
    source = Path(models[0]).expanduser()
    config_path = find_config(config) if config else None
    options = parse_options(args.cfg_options)
    if out.suffix.lower() == ".safetensors":
        from gwd_ssc.deploy.torch_backend import write_model_file

        write_model_file(source, out, config_path, options)
        print(f"Wrote {out}.")
        return
    from gwd_ssc.deploy.exporting import export_model

    int8_data = args.int8 and args.int8.expanduser()
    findings = export_model(source, out, config_path, options, int8_data)
    print(f"Wrote {out}.", *findings)
