from __future__ import annotations

import argparse
import os
from pathlib import Path

import bench
from bench.program import Program
from bench.sections import SECTIONS, Options


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text} is no whole number from 1 up")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=bench.__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; by default all")
    parser.add_argument("--only", default="", metavar="TEXT", help="in the first three, rows with this in their title")
    parser.add_argument("--repeats", type=positive, default=3, help="turns, of which the best counts; 3")
    parser.add_argument("--threads", type=positive, default=len(os.sched_getaffinity(0)), help="by default all cores")
    parser.add_argument("--backend", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--program", type=Path, default=Path("build/bin/gradwire"))
    arguments = parser.parse_args()
    for name in set(arguments.sections) - set(SECTIONS):
        parser.error(f"{name} is no section. Use: {', '.join(SECTIONS)}")

    program = Program(arguments.program, arguments.backend, arguments.threads)
    for name in arguments.sections or SECTIONS:
        for number, row in enumerate(SECTIONS[name](Options(program, arguments.repeats, arguments.only))):
            print(f"| {' | '.join(row)} |", flush=True)
            if number == 0:
                print("|---" + "|---:" * (len(row) - 1) + "|")
        print()


main()
