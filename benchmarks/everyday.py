"""The everyday commands, from an empty cache and then again."""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.peers import ROOT, timed
from tests.support.driver import Farm

COMMANDS = {
    "matrix": ("matrix",),
    "quantized_conv2d": ("bisect", "--scenario", "quantized_conv2d"),
    "sobel_cudnn": ("bisect", "--scenario", "sobel_cudnn"),
}


def measure(farm, label, command):
    def work():
        process = farm.start(*command)
        out, err = process.stdout.read(), process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(out + err)
        return out, usage.ru_maxrss

    cost, (out, memory) = timed(work)
    print(f"farm {' '.join(command)}, {label}: {cost}, largest process {memory >> 10} MiB", flush=True)
    return out


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="|".join(COMMANDS))
    for name in parser.parse_args().names or COMMANDS:
        with tempfile.TemporaryDirectory(prefix="farm-everyday-", dir="/var/tmp") as folder:
            farm = Farm(folder, FARM_CACHE=Path(folder, "cache"), FARM_CACHE_SIZE="20GiB", FARM_GPUS="none")
            shutil.copy(ROOT / "farm.toml", folder)
            print(measure(farm, "from an empty cache", COMMANDS[name]))
            measure(farm, "with nothing changed", COMMANDS[name])
            if name != "matrix":
                shutil.rmtree(farm.results)
                measure(farm, "with images cached and no results", COMMANDS[name])


if __name__ == "__main__":
    main()
