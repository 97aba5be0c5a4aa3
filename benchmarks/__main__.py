"""`python -m benchmarks [--seed N] [SUITE ...]` prints the table of docs/performance.md."""

import argparse

from benchmarks import deploy, measure, offline

SUITES = {
    "offline": offline.run,
    **{suite.__name__: suite for suite in (deploy.gateway, deploy.medium, deploy.large, deploy.demo)},
}

parser = argparse.ArgumentParser()
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}; by default all")
arguments = parser.parse_args()
if unknown := set(arguments.suites) - SUITES.keys():
    parser.error(f"no suite {min(unknown)}")
measure.header()
for name in arguments.suites or SUITES:
    SUITES[name](arguments.seed)
