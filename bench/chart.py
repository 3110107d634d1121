"""Draws the table that compare.py prints as a bar chart in SVG: chart.py < table.tsv > chart.svg"""

import csv
import math
import sys
from html import escape

LEFT, WIDTH, ROW, TOP = 170, 420, 26, 34
FASTER, SLOWER, INK = "#2a7ab0", "#c8553d", "#333"


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def main() -> None:
    rows = list(csv.DictReader((line for line in sys.stdin if line[0] != "#"), delimiter="\t"))
    speedups = [float(row["inductor"]) / float(row["fxcc"]) for row in rows]
    scale = WIDTH / math.ceil(max(*speedups, 1))
    bottom = TOP + ROW * len(rows)
    size = f'width="{LEFT + WIDTH + 60}" height="{bottom + 26}"'
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    print(f'<rect {size} fill="white"/><g fill="{INK}">')
    print(text(LEFT, 20, "Speed of fxcc, as a multiple of TorchInductor's"))
    for place, (row, speedup) in enumerate(zip(rows, speedups, strict=True)):
        y, colour = TOP + ROW * place, FASTER if speedup >= 1 else SLOWER
        print(text(LEFT - 8, y + 14, row["workload"], "end"))
        print(
            f'<rect x="{LEFT}" y="{y}" width="{speedup * scale:.1f}" height="18" fill="{colour}"/>'
        )
        print(text(LEFT + max(speedup, 1) * scale + 6, y + 14, f"{speedup:.2f}x"))
    print(
        f'<path d="M{LEFT + scale:.1f} {TOP - 4}V{bottom}" stroke="{INK}" stroke-dasharray="3 3"/>'
    )
    print(text(LEFT + scale, bottom + 16, "Inductor", "middle"))
    print("</g></svg>")


if __name__ == "__main__":
    main()
