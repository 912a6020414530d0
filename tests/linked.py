"""A tree's stored links, in a form that can be compared."""


def stored_links(tree):
    tree.index.complete()
    rows = [*tree.sources, *tree.index.whole_rows]
    records = (
        record._replace(
            edges={source: set(targets) for source, targets in record.edges.items()},
            calls={caller: set(callees) for caller, callees in record.calls.items()},
            gates=set(record.gates),
            modules=set(record.modules),
        )
        for record in tree.index.records(rows)
    )
    faults = tree.index.faults(tree.sources)
    return {
        row: (record, tree.index.summary(row).imports, [set(part) for part in faults.get(row, ())])
        for row, record in zip(rows, records, strict=True)
    }
