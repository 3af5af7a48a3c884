"""Checks the catalog against the real index: every release resolves, and each CUDA major loads."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor

from farm.config.settings import load_settings
from farm.execution.opening import open_prober
from farm.model.cell import Cell
from farm.model.errors import Untestable
from farm.model.scenario import Scenario
from farm.model.versions import minor_of
from farm.store.database import Store
from farm.system.control import Control

IMPORTS = "import sys, tensorflow\nassert 'wrapt' not in sys.modules or 'wrapt._wrappers' in sys.modules"
STACKS = (("2.0.0", "10.0"), ("2.14.0", "11.8"), ("2.21.0", "12.5"))
# With no driver TensorFlow opens few of these itself, so they are opened by the sonames in its build header.
LOADS_CUDA = """
import ctypes, glob, os, re, subprocess, tensorflow as tf
(header, *_) = glob.glob(tf.sysconfig.get_include() + "/**/cuda_config.h", recursive=True)
wanted = dict(re.findall(r'#define TF_(\\w+)_VERSION "([\\d.]+)"', open(header).read()))
for name in "cudart cublas cufft curand cusolver cusparse cudnn cupti".split():
    shared = "CUDA" if name in ("cudart", "cupti") else "CUDA_LIB"
    version = wanted.get(name.upper()) or wanted[shared]
    ctypes.CDLL("lib%s.so.%s" % (name, version))
tools = os.environ["XLA_FLAGS"].partition("=")[2]
assert os.path.getsize(tools + "/nvvm/libdevice/libdevice.10.bc")
if not wanted["CUDA"].startswith("10"):
    subprocess.run(["ptxas", "--version"], check=True)
"""


def resolves(catalog, versions):
    def problem(version):
        try:
            catalog.lock(Cell(version))
        except Untestable as error:
            return f"{version}: {error}"

    with ThreadPoolExecutor(4) as threads:
        problems = list(filter(None, threads.map(problem, versions)))
    print(
        f"{len(versions) - len(problems)} of {len(versions)} releases resolve",
        *problems,
        sep="\n",
        flush=True,
    )
    return not problems


def passes(prober, name, code, cells):
    results = [found[-1] for found in prober.probe(Scenario(name, code), cells)]
    print(f"{name}: {sum(result.verdict == 'pass' for result in results)} of {len(results)} pass")
    for result in results:
        libraries = " ".join(library.name for library in result.run.outcome.libraries)
        if result.verdict != "pass" or libraries:
            print(f"  {result.cell.label}: {result.judgement.reason}: {libraries}", flush=True)
    return all(result.verdict == "pass" for result in results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="resolve|import|cuda", default=["resolve", "import", "cuda"]
    )
    settings = load_settings({"gpus": "none", "timeout": "5m"})
    with Store(settings.results) as store, open_prober(settings, store, Control()) as (catalog, prober):
        versions = catalog.select("tensorflow", [".."])
        firsts = {minor_of(version): Cell(version) for version in reversed(versions)}.values()
        parts = {
            "resolve": lambda: resolves(catalog, versions),
            "import": lambda: passes(prober, "imports", IMPORTS, list(firsts)),
            "cuda": lambda: passes(
                prober, "loads_cuda", LOADS_CUDA, [Cell(v, cuda=cuda) for v, cuda in STACKS]
            ),
        }
        sys.exit(sum(not parts[part]() for part in parser.parse_args().parts))


if __name__ == "__main__":
    main()
