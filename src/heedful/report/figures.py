"""Comparisons for a paper: a LaTeX table, and an SVG figure of the differences' intervals."""

import math
import re
from collections.abc import Iterator, Sequence
from html import escape

from heedful.report.comparison import Comparison, Contrast
from heedful.trace.phrases import clip, printable

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_ROW, _LABELS, _PLOT, _FIGURES = 24, 270, 330, 190


def _title(comparison: Comparison) -> str:
    return printable(f"{comparison.suite}: {comparison.second} minus {comparison.first}")


def _rows(comparison: Comparison) -> Iterator[tuple[str, bool, Contrast]]:
    """Each headline, and then its parts."""
    for name, whole in comparison.headlines.items():
        yield name.replace("_", " "), False, whole
        for part, contrasts in comparison.by.items():
            if name in contrasts:
                yield printable(part), True, contrasts[name]


def _points(share: float) -> str:
    return f"{100 * share:+.1f}"


def _interval(contrast: Contrast) -> str:
    if contrast.low is None or contrast.high is None:
        return ""
    return f"[{_points(contrast.low)}, {_points(contrast.high)}]"


def as_latex(comparisons: Sequence[Comparison]) -> str:
    """It needs the package `booktabs`."""

    def inert(text: str) -> str:
        return re.sub(r"[\\~^<>|&%$#_{}]", lambda f: _LATEX.get(f[0], f"\\{f[0]}"), text)

    lines = [r"\begin{tabular}{lrrrrrr}", r"\toprule"]
    lines.append(r" & First (\%) & Second (\%) & Difference & 95\% interval & $p$ & Tasks \\")
    for each in comparisons:
        lines += [r"\midrule", rf"\multicolumn{{7}}{{l}}{{\emph{{{inert(_title(each))}}}}} \\"]
        for name, is_a_part, e in _rows(each):
            p = "" if e.p is None else "$<0.001$" if e.p < 0.001 else f"{e.p:.3f}"
            cells = [r"\quad " * is_a_part + inert(name), f"{100 * e.first:.1f}"]
            cells += [f"{100 * e.second:.1f}", f"${_points(e.difference)}$"]
            cells += [_interval(e) and f"${_interval(e)}$", p, str(e.tasks)]
            lines.append(" & ".join(cells) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def as_svg(comparisons: Sequence[Comparison]) -> str:
    contrasts = [e for each in comparisons for _, _, e in _rows(each)]
    widest = max((abs(v or 0) for e in contrasts for v in (e.low, e.high, e.difference)), default=0)
    reach = max(math.ceil(widest * 10), 1) / 10

    def at(share: float) -> str:
        return f"{_LABELS + _PLOT * (share + reach) / (2 * reach):.1f}"

    def text(x: object, y: int, words: str, more: str = "") -> str:
        return f'<text x="{x}" y="{y + 4}" {more}>{escape(words)}</text>'

    parts, y = [], _ROW // 2 + 4
    for each in comparisons:
        parts.append(text(8, y, clip(_title(each), 110), 'font-weight="bold"'))
        top, y = y + _ROW // 2, y + _ROW
        for name, is_a_part, e in _rows(each):
            colour = "#6b7480" if is_a_part else "#1d56b8"
            parts.append(text(8 + 16 * is_a_part, y, f"{clip(name, 30)} ({e.tasks:,} tasks)"))
            if e.low is not None and e.high is not None:
                parts.append(
                    f'<path d="M{at(e.low)} {y}H{at(e.high)}" stroke="{colour}" stroke-width="2"/>'
                )
            parts.append(f'<circle cx="{at(e.difference)}" cy="{y}" r="4" fill="{colour}"/>')
            parts.append(text(_LABELS + _PLOT + 20, y, f"{_points(e.difference)} {_interval(e)}"))
            y += _ROW
        parts.append(f'<path d="M{at(0)} {top}V{y - 8}" stroke="#999" stroke-dasharray="3"/>')
    middle = 'text-anchor="middle"'
    parts.append(f'<path d="M{at(-reach)} {y - 8}H{at(reach)}" stroke="#333"/>')
    parts += [text(at(n * reach / 2), y + 4, f"{50 * n * reach:g}", middle) for n in range(-2, 3)]
    parts.append(text(at(0), y + _ROW, "difference in points, with its 95% interval", middle))
    width, height = _LABELS + _PLOT + _FIGURES, y + 2 * _ROW
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )
