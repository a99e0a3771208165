"""Opens the HTML pages in Chromium. ACKID names the program."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Page, expect, sync_playwright

ACKID = os.environ["ACKID"]
MARKUP = "<img src=x onerror=alert(1)></pre></title><script>x</script>"
SCENARIO = f"""
about = "a"
policy = {{ ack_wait_ms = 60000, dead_letter = true }}
steps = [
  {{ inject = "reset" }},
  {{ publish = "first" }},
  {{ await = "settled" }},
  {{ publish = "{MARKUP}", calls = ["retryable", "permanent"] }},
  {{ await = "settled" }},
]
"""
REPEAT = """
about = "a"
policy.ack_wait_ms = 1000
steps = [
  { tamper = "settlement", action = "drop" },
  { publish = "a" },
  { await = "fault" },
  { kill = "a" },
  { heal = "all" },
]
"""
# The back-off is one that nobody asked for, so its nak breaks a clause.
SUBJECT = f"""
name = "{MARKUP}"
command = [{json.dumps(ACKID)}, "reference-consumer"]
brokers = ["nats"]
env.ACKID_BACKOFF_MS = "200"
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("pages")
    (folder / "subject.toml").write_text(SUBJECT)
    (folder / "suite").mkdir()
    (folder / "suite/nak.toml").write_text(SCENARIO)
    (folder / "suite/repeat.toml").write_text(REPEAT)
    (folder / "suite/plain.toml").write_text('about = "a"\nlogin = true\nsteps = [{ publish = "a" }]')
    arguments = ["run", "--subject", "subject.toml", "--scenarios", "suite", "--out", "run"]
    assert subprocess.run([ACKID, *arguments], cwd=folder, check=False).returncode == 1
    saved = Path(__file__).parents[2] / "cli/tests/saved/format-1"
    subprocess.run([ACKID, "compare", "run", saved], cwd=folder, check=True)
    options = ["--profile", "resets", "--load", "rate", "--duration", "2s", "--rate", "200"]
    subprocess.run([ACKID, "bench", "--subject", "subject.toml", "--out", "bench", *options], cwd=folder, check=True)
    return folder


@pytest.fixture
def page() -> Iterator[Page]:
    """Fails a test whose page asks for another file, opens a dialog or complains."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        events: list[str] = []
        page.on("request", lambda request: events.append(request.url))
        page.on("dialog", lambda dialog: events.append(dialog.message))
        page.on("console", lambda message: events.append(message.text))
        yield page
        assert len(events) == 1, events


def test_a_violated_clause_leads_to_its_timeline(page: Page, folder: Path) -> None:
    page.goto((folder / "run/report.html").as_uri())
    row = page.locator("#clauses tr", has_text="redelivery.ack-wait")
    expect(row.locator("td.fail")).to_have_text("FAIL (1)")
    row.get_by_role("link").click()
    timeline = page.locator("details[open] svg.timeline")
    expect(timeline).to_be_in_viewport()
    expect(timeline.locator(".name")).to_have_text(["Ackid", "instance a", "stream"])
    expect(timeline.locator("text.violation")).to_have_text("redelivery.ack-wait")
    story = [".fault", ".retryable", ".backoff", ".permanent", ".letter", ".settlement"]
    boxes = [timeline.locator(mark).last.bounding_box() for mark in story]
    middles = [box["x"] + box["width"] / 2 for box in boxes if box]
    assert len(middles) == len(story) and middles[1:] == sorted(middles[1:])


def test_the_page_opens_on_the_findings(page: Page, folder: Path) -> None:
    page.goto((folder / "run/report.html").as_uri())
    expect(page.locator("#results")).to_have_text("Guarantees: pass Policy: fail")
    expect(page.locator("h2").first).to_have_text("Findings")
    finding = page.locator("section.finding")
    expect(finding).to_be_in_viewport()
    expect(finding.locator("h3")).to_have_text("policy A failed message gets a nak, though no back-off is set")
    finding.get_by_role("link").click()
    expect(page.locator("details[open] svg.timeline")).to_be_in_viewport()


def test_an_excused_repeat_is_shown_with_its_cause(page: Page, folder: Path) -> None:
    page.goto((folder / "run/report.html").as_uri())
    excused = page.locator("details.excused", has_text="nats/custom/repeat")
    excused.locator("summary").click()
    expect(excused.locator("td").nth(1)).to_contain_text("was called again after an ok call")
    expect(excused.locator("td").nth(2)).to_contain_text("on instance a")


def test_a_pass_opens_on_a_click(page: Page, folder: Path) -> None:
    page.goto((folder / "run/report.html").as_uri())
    scenario = page.locator("details", has_text="nats/custom/plain")
    expect(scenario.locator("svg")).to_be_hidden()
    scenario.locator("summary").click()
    expect(scenario.locator("svg .ok").first).to_be_visible()


@pytest.mark.parametrize("file", ["run/report.html", "scoreboard.html", "bench/bench.html"])
def test_markup_in_names_stays_text(page: Page, folder: Path, file: str) -> None:
    page.goto((folder / file).as_uri())
    expect(page.locator("body")).to_contain_text(MARKUP)
    expect(page.locator("img, script")).to_have_count(0)


def test_the_scoreboard_has_a_row_for_each_run_and_broker(page: Page, folder: Path) -> None:
    page.goto((folder / "scoreboard.html").as_uri())
    expect(page.locator("#subjects tr:has(td) th")).to_have_text(["payments", MARKUP, "payments"])
    row = page.locator("#clauses tr", has_text="dead-letter.stored-first")
    expect(row.locator("td.fail")).to_have_count(2)


def test_a_fault_is_marked_on_the_plots_at_its_time(page: Page, folder: Path) -> None:
    page.goto((folder / "bench/bench.html").as_uri())
    expect(page.locator("svg.plot .caption")).to_have_text(["reset", "reset"])
    plot = page.locator("svg.plot").first
    line, mark = plot.locator("polyline").bounding_box(), plot.locator(".fault").bounding_box()
    assert line and mark and line["x"] < mark["x"] < line["x"] + line["width"]
