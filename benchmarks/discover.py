"""Choosing k beside the usual scikit-learn loop, and association rules beside mlxtend.

    python benchmarks/discover.py [--quick]

It needs `pip install mlxtend`. The rules are mined from groceries.csv: see real_tables.py.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from mlxtend import frequent_patterns
from mlxtend.preprocessing import TransactionEncoder
from processes import print_heading, print_row, timed_call
from real_tables import DATA
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import scale

import foldwise

CONFIDENCE, LENGTH = 0.2, 4
MINERS = {
    "apriori": partial(frequent_patterns.apriori, low_memory=True),  # the faster of its two ways on these baskets
    "fpgrowth": frequent_patterns.fpgrowth,
}


def usual_loop(x, counts, sample=None):
    x = scale(x)
    labels = {k: KMeans(k, random_state=0).fit_predict(x) for k in counts}
    return max(counts, key=lambda k: silhouette_score(x, labels[k], sample_size=sample, random_state=0))


def choosing_k(rows):
    x, _ = make_blobs(rows, 10, centers=6, random_state=0)
    foldwise.cluster(x[:50])  # imports are timed on neither side
    ours, clusters = timed_call(lambda: foldwise.cluster(x))
    print_heading(f"choosing k from 2 to 10; {rows:,} x 10, 6 blobs", "k", "seconds", "Foldwise is faster by")
    print_row("Foldwise, with stability, references and the final fit", clusters.result["k"], f"{ours:.2f}", "")
    seconds, k = timed_call(lambda: usual_loop(x, range(2, 11), rows // 10))
    print_row(f"scikit-learn loop, silhouettes of {rows // 10:,} rows", k, f"{seconds:.2f}", f"{seconds / ours:.1f}x")
    # All nine steps would take a quarter of an hour, and the first is enough to bound the ratio.
    seconds, _ = timed_call(lambda: usual_loop(x, [2]))
    print_row(
        "scikit-learn loop, all rows: its first step of nine alone", "", f"{seconds:.2f}", f"over {seconds / ours:.1f}x"
    )


def mlxtend_rules(path, support, miner):
    baskets = [line.split(",") for line in path.read_text().splitlines()]
    encoder = TransactionEncoder()
    ticks = pd.DataFrame(encoder.fit_transform(baskets), columns=encoder.columns_)
    itemsets = miner(ticks, support, use_colnames=True, max_len=LENGTH)
    # Its confidences are ratios of rounded shares, so a rule exactly at the threshold can fall just below it.
    rules = frequent_patterns.association_rules(itemsets, len(ticks), min_threshold=CONFIDENCE - 1e-12)
    return int((rules["consequents"].map(len) == 1).sum())


def mining(cases, repeats):
    print_heading(
        *("baskets", "support", "rules", "mlxtend's", "mlxtend's faster miner, s"),
        *("Foldwise, every rule, s", "faster by", "Foldwise, confirmed, s", "faster by"),
    )
    lines = (DATA / "groceries.csv").read_text().splitlines()
    with tempfile.TemporaryDirectory() as folder:
        for copies, support in cases:
            path = Path(folder, "baskets.csv")
            path.write_text("\n".join(lines * copies))
            ours = partial(foldwise.rules, path, min_support=support, min_confidence=CONFIDENCE, max_length=LENGTH)
            every, found = timed_call(partial(ours, confirm=False, redundant=True, max_rules=10**6), repeats + 1)
            confirmed, _ = timed_call(ours, repeats)
            peers = {
                name: timed_call(partial(mlxtend_rules, path, support, miner), repeats)
                for name, miner in MINERS.items()
            }
            name = min(peers, key=peers.get)
            peer, count = peers[name]
            print_row(
                *(f"{len(lines) * copies:,}", support, f"{len(found.table):,}", f"{count:,}", f"{peer:.3f} ({name})"),
                *(f"{every:.3f}", f"{peer / every:.1f}x", f"{confirmed:.3f}", f"{peer / confirmed:.1f}x"),
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, to check that it runs")
    quick = parser.parse_args().quick
    mining([(1, 0.01)] if quick else [(1, 0.01), (1, 0.005), (1, 0.001), (10, 0.01), (10, 0.001)], 1 if quick else 2)
    choosing_k(5_000 if quick else 100_000)


if __name__ == "__main__":
    main()
