"""Printing Markdown tables."""


def row(*cells):
    print(
        "| " + " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells) + " |",
        flush=True,
    )


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))
