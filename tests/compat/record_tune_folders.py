"""Records `tune-folders-1.tar.gz`.

Run it in an empty folder, with the release 00aba61 on PYTHONPATH. Use Optuna 4.0, whose
journals every later version reads. The host's name is replaced, and the pages are left out.
"""

import subprocess
import sys
import tarfile
import time
from pathlib import Path

LAUNCH = (
    "from lc_pruners.cli import main; from lc_pruners.cli.tune import search; "
    "search.HOST = 'node-1'; raise SystemExit(main())"
)
# While the file `hold` is there, a trial waits after its third report.
PLAIN = """x=${1#--x=}
for e in 1 2 3 4 5 6; do
    awk -v x=$x -v e=$e 'BEGIN { printf "epoch %d val_loss=%.4f\\n", e, x + 1 / e }'
    [ $e = 3 ] && while [ -e hold ]; do touch held; sleep 0.1; done
done
exit 0
"""
# As LightGBM prints. The larger x is, the better it fits the training data and the worse the rest.
BOOSTED = """awk -v x=$1 'BEGIN { for (e = 1; e <= 6; e++)
    printf "[%d]\\ttraining\\047s l2: %.4f\\tvalid_1\\047s l2: %.4f\\n",
        e, 1 - x + 1 / e, x + 1 / e }'
"""
SWEEP = """program: plain.sh
command: ['${env}', sh, '${program}', '--x={x}', '${args_json_file}']
metric: {name: val_loss, goal: minimize}
parameters:
  x: {min: 0.0, max: 1.0}
  batch: {distribution: q_log_uniform_values, min: 16, max: 256, q: 8}
  api_key: {value: abc}
"""
COMMANDS = {
    "plain": "--metric val_loss --param x=0.0..1.0 --param opt=adam,sgd -- sh plain.sh",
    "boosted": "--metric l2 --param x=0.0..1.0 --guess x=0.1 --guess x=0.9 -- sh boosted.sh {x}",
    "sweep": "sweep.yaml",
}


def tune(name, trials):
    options = ["tune", f"--out={name}", f"--trials={trials}", *COMMANDS[name].split()]
    return subprocess.Popen([sys.executable, "-c", LAUNCH, *options])


def cut_short(end):
    Path("hold").touch()
    with tune("plain", 4) as search:
        while not Path("held").exists():
            time.sleep(0.1)
        time.sleep(2)
        end(search)
    time.sleep(2)
    for name in ("hold", "held"):
        Path(name).unlink()


def record():
    for name, text in {"plain.sh": PLAIN, "boosted.sh": BOOSTED, "sweep.yaml": SWEEP}.items():
        Path(name).write_text(text)
    for name in COMMANDS:
        tune(name, 2).wait()
    cut_short(subprocess.Popen.terminate)
    cut_short(subprocess.Popen.kill)
    with tarfile.open(Path(__file__).with_name("tune-folders-1.tar.gz"), "w:gz") as archive:
        for path in sorted(Path().rglob("*")):
            if path.is_file() and path.name != "report.html":
                archive.add(path)


if __name__ == "__main__":
    record()
