"""Markdown tables."""


def line(cells):
    return "| " + " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells) + " |"


def markdown(names, rows):
    return "\n".join(map(line, [names, ["---"] * len(names), *rows]))


def row(*cells):
    print(line(cells), flush=True)


def header(*names):
    print("\n" + markdown(names, []))
