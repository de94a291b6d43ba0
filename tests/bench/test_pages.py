"""The benchmarks' results reach the marked parts of the manual, and change nothing else."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.bench import pages, speed
from tests.bench.figures import Figure, Race, geometric_mean

FAST = Race("fast", "runs/s", [20, 30, 80], "peer", [10, 10, 20], 1.2)
SLOW = Race("slow", "runs/s", [1, 1, 1], "peer", [2, 3, 4], 1.2)


def test_results_with_the_same_columns_share_a_table_that_names_the_processor():
    page = "Before.\n<!-- one tables -->old<!-- end -->\nAfter <!-- other range -->7<!-- end -->.\n"
    assert pages.rewritten(page, "one", [FAST, Figure("start", {"ms": "39"}, 39, "time"), SLOW], "a Z80") == (
        "Before.\n<!-- one tables -->\n\n"
        "| case | runs/s | against | ratio | goal |\n|---|---|---|---|---|\n"
        "| fast | 30.0 | peer: 10.0 | 3.00 (2.00 to 4.00) | 1.2 |\n"
        "| slow | 1.00 | peer: 3.00 | 0.33 (0.25 to 0.50) | 1.2, short |\n\n"
        "| time | ms |\n|---|---|\n| start | 39 |\n\n"
        "Measured on a Z80.\n\n<!-- end -->\nAfter <!-- other range -->7<!-- end -->.\n"
    )


@pytest.mark.parametrize(
    ("marker", "text"), [("range", "0.33 to 3.00"), ("range ^fa", "3.00"), ("machine", "a Z80")], ids=str
)
def test_a_sentence_quotes_the_results_that_its_marker_picks(marker, text):
    page = f"It is <!-- one {marker} -->old<!-- end --> here, and <!-- other range -->7<!-- end --> there."
    assert pages.rewritten(page, "one", [FAST, SLOW], "a Z80") == page.replace("old", text)


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ("<!-- one tables -->\nProse.\n<!-- other tables --><!-- end -->", "no partner: <!-- one tables"),
        ("<!-- one chart --><!-- end -->", "names no view"),
        ("<!-- one range absent --><!-- end -->", "matches the title of no result"),
    ],
)
def test_a_wrong_marker_is_refused(page, message):
    with pytest.raises(ValueError, match=message):
        pages.rewritten(page, "one", [FAST], "a Z80")


def test_a_race_near_the_peak_meets_its_goal_whatever_its_ratio():
    assert Race("slow", "runs/s", [1], "peer", [2], 1.2, is_near_peak=True).cells["goal"] == "1.2"


def test_the_geometric_mean_is_of_the_medians():
    assert geometric_mean("both", [FAST, SLOW], 1.5).cells == {"races": "2", "ratio": "1.00", "goal": "1.5, short"}


@pytest.fixture
def manual(tmp_path):
    (tmp_path / "docs").mkdir()
    for name in (speed.PAGE, speed.README):
        shutil.copy(speed.ROOT / name, tmp_path / name)
    return tmp_path


def test_the_plot_keeps_the_races_of_suites_that_were_measured_earlier(manual):
    speed.write(manual, "long-prefill", [FAST], "a Z80")
    speed.write(manual, "qdq-networks", [SLOW], "a 6502")
    labels = re.findall(r">([^<]+)</text>", (manual / speed.PLOT).read_text())
    assert {"fast", "slow"} <= set(labels)


def test_no_file_changes_if_one_part_cannot_be_filled(manual):
    with pytest.raises(ValueError, match="matches the title of no result"):
        speed.write(manual, "tables", [FAST], "a Z80")  # the page could take it, and the README can't
    assert (manual / speed.PAGE).read_text() == (speed.ROOT / speed.PAGE).read_text()


def test_every_suite_has_its_tables_on_the_page_and_every_marker_has_a_suite():
    parts = [it for name in (speed.PAGE, speed.README) for it in pages.PART.finditer((speed.ROOT / name).read_text())]
    assert sorted(part["suite"] for part in parts if part["view"] == "tables") == sorted(speed.SUITES)
    assert {part["suite"] for part in parts} == set(speed.SUITES)


def test_writing_only_some_rows_of_a_table_is_refused():
    command = [sys.executable, "-m", "tests.bench.speed", "--write", "--only", "ResNet", "--build", "absent"]
    done = subprocess.run(command, cwd=speed.ROOT, capture_output=True, text=True)
    assert done.returncode == 2
    assert "can't go with --only" in done.stderr
