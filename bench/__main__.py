from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

import bench
from bench.frameworks.jobs import JOBS
from bench.frameworks.section import frameworks
from bench.program import Program
from bench.sections import SECTIONS, Options
from bench.workloads import COHORTS, COMPARED, GROWING, METHODS, THREADED

KNOWN = SECTIONS | {"frameworks": frameworks}  # It installs gigabytes, so it runs only when named.

# gradwire's own kernels follow oneDNN's limit.
AVX2_ALONE = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text} is no whole number from 1 up")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=bench.__doc__)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"{', '.join(KNOWN)}; by default all but the last"
    )
    parser.add_argument("--only", default="", metavar="TEXT", help="only rows with this in their title")
    parser.add_argument("--repeats", type=positive, default=3, help="turns, of which the best counts; 3")
    parser.add_argument("--threads", type=positive, default=len(os.sched_getaffinity(0)), help="by default all cores")
    parser.add_argument("--backend", choices=["cpu", "cuda"], default="cpu", help="where both compute; cpu")
    parser.add_argument("--program", type=Path, default=Path("build/bin/gradwire"), help="the gradwire to time")
    parser.add_argument("--avx2", action="store_true", help="keep both sides from using AVX-512")
    arguments = parser.parse_args()
    if arguments.avx2 and not AVX2_ALONE.items() <= os.environ.items():
        # Importing NumPy has already made MKL choose its instructions, and PyTorch shares that MKL.
        os.execve(sys.executable, sys.orig_argv, os.environ | AVX2_ALONE)
    for name in set(arguments.sections) - set(KNOWN):
        parser.error(f"{name} is no section. Use: {', '.join(KNOWN)}")

    if not arguments.program.is_file() or not os.access(arguments.program, os.X_OK):
        parser.error(f"{arguments.program} is no program")
    titled = {"peers": COMPARED.keys(), "scaling": GROWING.keys(), "threads": THREADED.keys()}
    titled |= {"methods": METHODS.keys(), "cohorts": COHORTS.keys(), "frameworks": JOBS.keys()}
    sections = arguments.sections or list(SECTIONS)
    if word := arguments.only.lower():
        sections = [name for name in sections if any(word in title.lower() for title in titled.get(name, ()))]
        if not sections:
            parser.error(f"no row of {', '.join(arguments.sections or SECTIONS)} has {arguments.only} in its title")

    program = Program(arguments.program, arguments.backend, arguments.threads)
    for name in sections:
        for number, row in enumerate(KNOWN[name](Options(program, arguments.repeats, arguments.only))):
            print(f"| {' | '.join(row)} |", flush=True)
            if number == 0:
                print("|---" + "|---:" * (len(row) - 1) + "|")
        print()


main()
