"""One config of each kind, through the script that takes them all."""

import subprocess
import sys
from pathlib import Path

from gwd_ssc.shipped import shipped_configs

SCRIPT = Path(__file__).parents[1] / "experiments/every_config.py"
KINDS = (
    "*retinanet*r50*dota*",
    "*r3det*r50*hrsc*",
    "*rcnn*r50*fpn*icdar2015*",
    "*rcnn*deform*total*",
)


def sweep(*arguments):
    done = subprocess.run([sys.executable, SCRIPT, *arguments], capture_output=True, text=True)
    return done.returncode, [line.split()[:2] for line in done.stdout.splitlines()], done.stderr


def test_each_kind_runs_and_a_broken_config_fails(tmp_path):
    shipped = shipped_configs().values()
    paths = [next(path for path in shipped if path.match(kind)) for kind in KINDS]
    broken, skipped, log = (tmp_path / name for name in ("broken.py", "skipped.py", "log"))
    for path in broken, skipped:
        path.write_text(f"_base_ = {str(paths[0])!r}\nmodel = dict(neck=dict(type='Absent'))\n")
    log.write_text("ok skipped\nFAILED broken\n")

    status, lines, errors = sweep(*paths, broken, skipped, "--log", log)
    expected = [*(["ok", path.stem] for path in paths), ["FAILED", "broken"]]
    assert [line for line in lines if line[:1] in (["ok"], ["FAILED"])] == expected, errors
    assert status == 1 and "Absent" in errors
