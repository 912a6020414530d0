"""A tree's stored links, in a form that can be compared."""

from collections import defaultdict

import numpy as np

from gitgate.cache.segments import concatenated


def stored_links(tree):
    index, lines = tree.index(), defaultdict(set)
    for part in index.parts():
        for name, table in concatenated(part.runs())._asdict().items():
            columns = map(part.segment.nodes.at, np.transpose(table))
            lines[name].update(zip(*columns, strict=True))
    faults = {path: list(map(set, own)) for path, own in index.faults(tree.sources).items()}
    summaries = {path: index.summary(path) for path in tree.sources}
    loaded = {path: one._replace(runs=set(one.runs)) for path, one in summaries.items()}
    return lines, faults, loaded, index.tests(tree.sources)
