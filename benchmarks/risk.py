"""How often a random search loses its best trial at each `risk`, and the steps that it spends.

python benchmarks/risk.py [TABLES...]

The searches are those of `lc-pruners bench`. Without TABLES, it uses the bundled ones.
"""

import argparse

from common import add_processes, with_interval

from lc_pruners.analysis.replay.pruners import Contender
from lc_pruners.bench.compare import Plan, compare
from lc_pruners.bench.measures import MEASURES
from lc_pruners.bench.tables import load_tables


def describe(comparison, name):
    samples = dict(zip(MEASURES, comparison.overall[name].samples, strict=True))
    kept = {family: score.values["kept"] for family, score in comparison.families[name].items()}
    worst = min(kept, key=kept.get)
    return (
        f"lost {with_interval(1 - samples['kept'])}, spent {with_interval(samples['cost'])}, "
        f"speed-up {with_interval(samples['speed_up'], '.2f')}; "
        f"most lost on {worst}, {1 - kept[worst]:.0%}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--seeds", type=int, default=10, help="searches of each table; at least 2")
    parser.add_argument("--trials", type=int, nargs="+", default=[15, 60])
    parser.add_argument("--risk", type=float, nargs="+", default=[0.02, 0.1, 0.3])
    add_processes(parser)
    args = parser.parse_args()
    if args.seeds < 2:
        parser.error("An interval needs at least 2 seeds.")

    tables = load_tables(args.tables)
    contenders = [Contender("pretrained", risk) for risk in args.risk]
    for trials in args.trials:
        plan = Plan(trials=trials, seeds=args.seeds)
        comparison = compare(tables, contenders, plan, args.processes)
        for contender in contenders:
            figures = describe(comparison, str(contender))
            print(f"{trials} trials, risk {contender.risk}: {figures}", flush=True)


if __name__ == "__main__":
    main()
