"""`explore` beside skrub's TableReport, and what the report adds to a run.

Both profilers get the same pandas frame and are timed to a finished HTML page, after a warm-up that pays for imports.
Needs `pip install skrub`.
"""

import argparse
from unittest import mock

import numpy as np
import pandas as pd
from processes import timed_call
from real_tables import DATA, load
from skrub import TableReport

import foldwise
from foldwise.training import fitting


def generated(rows, numbers=14, categories=6):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, numbers))).add_prefix("x")
    frame["target"] = np.where(frame["x0"] + frame["x1"] * frame["x2"] + rng.normal(size=rows) > 0, "yes", "no")
    frame.loc[rng.random(rows) < 0.05, "x3"] = np.nan
    for position in range(categories):
        levels = np.array([f"level {level}" for level in range(3 * 2**position)])
        frame[f"c{position}"] = rng.choice(levels, rows)
    return frame


def compare_profiles(tables):
    profilers = (lambda frame: foldwise.explore(frame).report(), lambda frame: TableReport(frame, verbose=0).html())
    for profile in profilers:
        profile(generated(100, 4, 1))
    print("| table | rows | columns | explore | skrub | ratio | page |\n|---|--:|--:|--:|--:|--:|--:|")
    for name, (frame, repeats) in tables.items():
        (ours, page), (theirs, _) = (timed_call(lambda p=profile, f=frame: p(f), repeats) for profile in profilers)
        print(
            f"| {name} | {len(frame):,} | {frame.shape[1]} | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.1f}x "
            f"| {len(page.encode()) / 1e6:.1f} MB |"
        )


def report_cost(frame, options):
    """The seconds of a run without its report, of the report's evidence and page, and the page's size."""
    gather, gathering = fitting.gather_chart_data, []

    def measured(*arguments, **keywords):
        seconds, chart_data = timed_call(lambda: gather(*arguments, **keywords))
        gathering.append(seconds)
        return chart_data

    with mock.patch.object(fitting, "gather_chart_data", measured):
        whole, run = timed_call(lambda: foldwise.train(frame, "target", **options))
    rendering, page = timed_call(run.report)
    return whole - sum(gathering), sum(gathering) + rendering, len(page.encode())


def measure_reports(runs):
    foldwise.train(generated(200, 4, 1), "target", effort="quick").report()
    print("\n| run | rows | columns | without report | report | adds | page |\n|---|--:|--:|--:|--:|--:|--:|")
    for name, (frame, options) in runs.items():
        rest, report, size = report_cost(frame, options)
        print(
            f"| {name} | {len(frame):,} | {frame.shape[1]:,} | {rest:.1f} s | {report:.2f} s | {report / rest:.1%} "
            f"| {size / 1e6:.1f} MB |"
        )


def real(name):
    features, target, _ = load(name)
    return features.assign(target=target)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a smoke run on small tables")
    if parser.parse_args().quick:
        compare_profiles({"generated": (generated(2000, 4, 1), 1)})
        measure_reports({"generated, linear": (generated(2000), {"models": "linear"})})
        return
    adult, million = pd.read_csv(DATA / "adult.data", header=None, skipinitialspace=True), generated(1_000_000)
    compare_profiles({"adult.data": (adult.add_prefix("c"), 2), "generated": (million, 1)})
    measure_reports(
        {
            "Telco, quick": (real("telco"), {"effort": "quick"}),
            "credit-g, default": (real("credit"), {}),
            "abalone, svm": (real("abalone"), {"models": "svm"}),
            "generated, linear and svm": (generated(100, 2000, 0), {"models": "linear,svm"}),
            "generated, linear, quick": (million, {"models": "linear", "effort": "quick"}),
        }
    )


if __name__ == "__main__":
    main()
