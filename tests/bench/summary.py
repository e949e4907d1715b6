"""The benchmarks' figures as the table and the plot of docs/performance.md."""

import matplotlib.pyplot as plt


def table(by_benchmark):
    lines = ["| Benchmark | Work | Measured | Target | From |", "|---|---|---|---|---|"]
    for name, figures in by_benchmark.items():
        for each in figures:
            measured = f"**{each.show(each.median)}**" + ("" if each.holds else " (missed)")
            lines.append(f"| `{name}` | {each.work} | {measured} | {each.goal} | {each.detail} |")
    return "\n".join(lines)


def plot(by_benchmark, path):
    """Each figure over its target, turned so that longer is better, with a dot for each round."""
    figures = [each for figures in by_benchmark.values() for each in figures]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "rectool", "font.size": 9})
    page, axes = plt.subplots(figsize=(8.5, 0.9 + 0.27 * len(figures)), layout="constrained")
    for row, each in enumerate(figures):
        margins = [each.margin(value) for value in each.rounds]
        axes.barh(row, each.margin(each.median), 0.65, color="#7fb2d6" if each.holds else "#f0a868")
        axes.plot(margins, [row] * len(margins), ".", color="#333", markersize=3)
        axes.annotate(each.show(each.median), (max(1, *margins), row), (6, 0), textcoords="offset points", va="center")
    axes.axvline(1, color="#333", linewidth=0.8)
    axes.set_yticks(range(len(figures)), [each.work for each in figures])
    axes.set_xlabel("Against the target, which is 1. Longer is better; dots are rounds")
    axes.margins(x=0.12, y=0.02)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    page.savefig(path, metadata={"Date": None, "Creator": None})
