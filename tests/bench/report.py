"""A run's figures as Markdown tables and one plot."""

import math

from . import nanobot
from .loads import BOTS, LOADS, PLATFORMS

BEGIN, END = "<!-- figures: written by `make bench` -->", "<!-- end of figures -->"
README_BEGIN, README_END = "<!-- figures -->", "<!-- /figures -->"
PLOT = "performance.svg"
COLUMNS = {
    "word_lag_ms": "Word lag (ms)",
    "even_pace_lag_ms": "Even pace (ms)",
    "to_model_ms": "To model (ms)",
    "last_word_ms": "Last word (ms)",
    "messages_per_reply": "Messages per reply",
    "cpu_us_per_delta": "CPU per delta (µs)",
    "busy_mb": "Memory (MB)",
}
FAULTS = {
    "refused_calls": "refused calls",
    "wrong_replies": "wrong replies",
    "unfinished_replies": "unfinished replies",
}
COLOURS = {"zeroclaw": "#0b6bcb", "nanobot": "#d9730d"}


def by_trial(results):
    return {(row["load"], row["platform"], row["bot"]): row for row in results}


def merge(runs):
    results = by_trial(row for run in runs for row in run["results"]).values()
    latest = {key: value for run in runs for key, value in run.items()}
    return latest | {"results": list(results)}


def _in_order(results):
    def place(row):
        return PLATFORMS.index(row["platform"]), list(LOADS).index(row["load"]), BOTS.index(row["bot"])

    return sorted(results, key=place)


def _name(row):
    return f"{row['platform'].title()}, {row['load']}"


def publish(docs, run):
    page = docs / "evidence.md"
    before, rest = page.read_text().split(BEGIN)
    figures = f"![Mean word lag under each load, on a logarithmic scale]({PLOT})\n\n{tables(run)}"
    page.write_text(f"{before}{BEGIN}\n\n{figures}\n{END}{rest.split(END)[1]}")
    (docs / PLOT).write_text(plot(run["results"]))


def publish_headlines(readme, run):
    before, rest = readme.read_text().split(README_BEGIN)
    readme.write_text(
        f"{before}{README_BEGIN}\n\n{headlines(run)}\n\n{README_END}{rest.split(README_END)[1]}"
    )


def headlines(run):
    trials = by_trial(run["results"])
    lines = {
        "From a message to the model's request": ("solo", lambda row: f"{row['to_model_ms']:,.0f} ms"),
        "A word's wait for the screen, one private chat": ("solo", _lag),
        "The same in a group": ("group", _lag),
        "The same with 100 chats at once": ("crowd", _lag),
        "Calls refused with 100 chats": ("crowd", lambda row: f"{row['refused_calls']:,.0f}"),
        "Memory with one chat": ("solo", _memory),
        "Memory with 100 chats": ("crowd", _memory),
    }
    rows = []
    for label, (load, spell) in lines.items():
        measured = [trials.get((load, "telegram", bot)) for bot in COLOURS]
        rows.append([label, *(spell(row) if row else "–" for row in measured)])
    setting = "On a simulated Telegram, with a simulated model"
    table = _table(["", "zeroclaw", f"nanobot {nanobot.VERSION}"], rows, names=1)
    return f"{setting}:\n\n{table}\n\nMeasured once by `make bench`: {run['machine']}."


def _lag(row):
    seconds = row["word_lag_ms"] / 1000
    digits = 2 if seconds < 1 else 1 if seconds < 10 else 0
    return f"{'over ' if row['unfinished_replies'] else ''}{seconds:.{digits}f} s"


def _memory(row):
    return f"{row['busy_mb']:,.0f} MB"


def tables(run):
    results = _in_order(run["results"])
    table = _table(["Load", "Bot", *COLUMNS.values()], map(_cells, results), names=2)
    parts = [f"Measured once: {run['machine']}.", table]
    if any(row["unfinished_replies"] or COLUMNS.keys() - row.keys() for row in results):
        parts.append("`>`: given up with replies unfinished. `–`: does not apply, or was never reached.")
    parts += [_faults(bot, rows) for bot in BOTS if (rows := [row for row in results if row["bot"] == bot])]
    if isolation := run.get("isolation"):
        rows = [[*name.split(": "), f"{value:,}"] for name, value in isolation.items()]
        parts += ["### One chat beside another", _table(["Figure", "Case", "Value"], rows, names=2)]
    return "\n\n".join(parts) + "\n"


def _cells(row):
    cells = [_name(row), row["bot"]]
    for key in COLUMNS:
        at_least = ">" if row["unfinished_replies"] and key == "word_lag_ms" else ""
        digits = 1 if key == "messages_per_reply" else 0
        cells.append(f"{at_least}{row[key]:,.{digits}f}" if key in row else "–")
    return cells


def _faults(bot, rows):
    """A sentence on what went wrong in one bot's trials."""
    clauses = []
    for key, fault in FAULTS.items():
        counts = [f"{row[key]:,.0f} in {_name(row)}" for row in rows if row[key]]
        clauses.append(f"{fault} ({'; '.join(counts)})" if counts else f"no {fault}")
    return f"{bot} had {', '.join(clauses[:-1])} and {clauses[-1]}."


def _table(head, rows, names):
    rule = ["---"] * names + ["--:"] * (len(head) - names)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, rule, *rows))


def plot(results):
    """A line for each load and platform, with a dot for each bot and a stroke for the even pace."""
    lines = list(dict.fromkeys((row["platform"], row["load"]) for row in _in_order(results)))
    left, right, top, step = 150, 690, 62, 22
    bottom = top + step * len(lines)
    longest = max(max(row["word_lag_ms"], row["even_pace_lag_ms"]) for row in results)
    low, high = 70, 1.6 * longest

    def x(ms):
        return round(left + (right - left) * math.log(max(ms, low) / low) / math.log(high / low), 1)

    shapes = [_text(12, 22, "Mean time from the model writing a word to the reader seeing it", weight="bold")]
    for at, (name, colour) in enumerate(COLOURS.items()):
        shapes += [_dot(left + 100 * at, 42, colour), _text(left + 100 * at + 10, 46, name)]
    shapes += [_line(left + 200, 34, left + 200, 50, "#222", 2), _text(left + 208, 46, "even pace")]
    for secs in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200):
        if 1000 * secs <= high:
            at = x(1000 * secs)
            shapes += [_line(at, top, at, bottom, "#ddd"), _text(at, bottom + 16, f"{secs} s", "middle")]
    for number, (platform, load) in enumerate(lines):
        y = top + step * number + step // 2
        rows = [row for row in results if (row["platform"], row["load"]) == (platform, load)]
        shapes += [_text(left - 12, y + 4, _name(rows[0]), "end")]
        shapes += [_line(left, y, right, y, "#eee")]
        for row in rows:
            # Apart, so that one bot's dot never hides the other's.
            at, height = x(row["word_lag_ms"]), y + (len(rows) - 1) * (-4 if row["bot"] == "zeroclaw" else 4)
            shapes.append(_dot(at, height, COLOURS[row["bot"]]))
            if row["unfinished_replies"]:
                shapes.append(_text(at + 9, height + 4, "unfinished"))
        even = x(rows[0]["even_pace_lag_ms"])
        shapes.append(_line(even, y - 9, even, y + 9, "#222", 2))
    size = f'width="760" height="{bottom + 30}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *shapes, "</svg>\n"])


def _text(x, y, words, anchor="start", weight="normal"):
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" font-weight="{weight}" fill="#222">{words}</text>'


def _line(x1, y1, x2, y2, colour, width=1):
    return f'<line x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}" stroke="{colour}" stroke-width="{width}"/>'


def _dot(x, y, colour):
    return f'<circle cx="{x}" cy="{y}" r="5" fill="{colour}"/>'
