"""Known labels, saved in random forms with random slips. Each reading is the truth or a refusal."""

import numpy as np
import pytest
from openpyxl import Workbook
from pympi import Eaf

from glocal.errors import InputError
from glocal.recordings.labels import Tiers, read_label_files
from glocal.signals.samples import FREEZE, NO_FREEZE, UNKNOWN, Samples

SEEDS = 120

UNITS = {
    "s": lambda ms: f"{ms / 1000:.3f}",
    "short s": lambda ms: f"{ms / 1000:.10g}",
    "ms": str,
    "clock": lambda ms: f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms % 60_000 / 1000:06.3f}",
}
OWN_HEADERS = {"s": "{}_s", "short s": "{} (s)", "ms": "{} [ms]", "clock": "{}"}
ELAN_HEADERS = {"s": "ss.msec", "short s": "ss.msec", "ms": "msec", "clock": "hh:mm:ss.ms"}
NAMES = [
    ("freeze", "reviewed", "unsure"),
    ("FoG", "Gait_Task", "?"),
    ("Start hesitation", "End to end", "Stop"),
]


def random_truth(random):
    """The recording's length, and the reviewed time, the freezes and one doubt. All in milliseconds."""
    length = int(random.choice([30, 120, 900, 4000])) * 1000
    step = int(random.choice([1, 40, 1000]))
    starts = random.choice(np.arange(2000, length - 9000, 9000), random.integers(1, 4), replace=False)
    *freezes, doubt = [
        (start, start + int(random.integers(1000, 8000)) // step * step) for start in starts.tolist()
    ]
    return length, [(1, 1000, length), *((0, *each) for each in freezes), (2, *doubt)]


def random_table(random, rows, names, slip):
    unit = random.choice(list(UNITS))
    stated, time = random.choice(list(UNITS)) if slip == "unit" else unit, UNITS[unit]
    form = random.choice(["own", "elan", "wide", "fogtool", "events"])
    text = "" if slip == "blank" else random.choice(["x", "turn", "1"])
    if form == "own":
        last = random.choice(["end", "duration"])
        header = [OWN_HEADERS[stated].format("Start"), OWN_HEADERS[stated].format(last), "Label"]
        return [header, *([time(a), time(b - a * (last == "duration")), tier] for tier, a, b in rows)]
    if form == "elan":
        who, timed = [[], [""], ["07"], ["P1"]][random.integers(4)], random.integers(2, 4)
        return [[tier, *who, *map(time, (a, b, b - a)[:timed]), text] for tier, a, b in rows]
    if form == "wide":
        header = [f"{edge} Time - {ELAN_HEADERS[stated]}" for edge in ("Begin", "End")]
        cells = (
            [time(a), time(b), *((text or "ok" * (n == names[1])) * (n == tier) for n in names)]
            for tier, a, b in rows
        )
        return [[*header, *names], *cells]
    if form == "fogtool":
        header = ["Begin Time", "End Time", "Tier", "Annotation"]
        return [header, *([time(a), time(b), tier, text] for tier, a, b in rows)]
    time = time if slip == "unit" else UNITS["s"]
    events = (
        [time(ms), tier, kind]
        for tier, *edges in rows
        for ms, kind in zip(edges, ("START", "STOP"), strict=True)
    )
    return [["Time", "Behavior", "Status"], *events]


def saved(random, folder, rows, names, slip):
    container = random.choice(["eaf", "xlsx", "\t", "\t", ";", ","])
    if container == "eaf":
        document = Eaf()
        for name in names:
            document.add_tier(name)
        for row in rows:
            document.add_annotation(*row)
        document.to_file(str(folder / "labels.eaf"))
        return folder / "labels.eaf"
    table = random_table(random, rows, names, slip)
    if slip == "cut":
        table[-1] = table[-1][: random.integers(1, len(table[-1]))]
    if slip == "sorted":
        table = table[::-1]
    table = [["Visit 3"], []] * random.integers(2) + table
    if container == "xlsx":
        book = Workbook()
        for row in table:
            book.active.append([float(cell) if cell.replace(".", "").isdecimal() else cell for cell in row])
        book.save(folder / "labels.xlsx")
        return folder / "labels.xlsx"
    if container == ";":
        table = [[cell.replace(".", ",") if cell[:1].isdecimal() else cell for cell in row] for row in table]
    text = "".join(container.join(row) + "\r\n" for row in table)
    (folder / "labels.txt").write_bytes(text.encode(random.choice(["utf-8", "utf-8-sig", "utf-16"])))
    return folder / "labels.txt"


@pytest.mark.parametrize("slip", [None, "unit", "blank", "cut", "sorted"])
def test_labels_are_read_truly_or_refused(tmp_path, slip):
    refused = 0
    for seed in range(SEEDS):
        random = np.random.default_rng(seed)
        length, truth = random_truth(random)
        names = NAMES[random.integers(len(NAMES))]
        rows = [(names[kind], a, b) for kind, a, b in (truth[at] for at in random.permutation(len(truth)))]
        tiers = Tiers(*zip(names)) if names is NAMES[2] else Tiers()
        time_ms = np.arange(0.5, length, 250)
        expected = np.full(len(time_ms), UNKNOWN, np.int8)
        samples = Samples(time_ms / 1000, np.zeros((len(time_ms), 0, 3)), expected.copy(), sensors=())
        for kind, start, end in truth:
            expected[(time_ms >= start) & (time_ms < end)] = (FREEZE, NO_FREEZE, UNKNOWN)[kind]
        try:
            labels = read_label_files([saved(random, tmp_path, rows, names, slip)], tiers)
            (found,) = labels.applied_to(iter([samples]), "walk")
        except InputError as error:
            if not slip and "thousands or decimals" not in str(error):
                raise
            refused += 1
            continue
        # A row that has lost its label marks its time as unknown.
        judged = found.label != UNKNOWN if slip == "cut" else slice(None)
        np.testing.assert_array_equal(found.label[judged], expected[judged], f"seed {seed}")
    assert not slip or 0 < refused < SEEDS
