import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from streamer.cli import main
from streamer.feeds.tables import Recording
from streamer.replay import replay as replay_recording
from streamer.replay.report import Report
from streamer.settings import METHODS, Settings
from tests.support import machines
from tests.support.machines import DAY, HOUR, WEEK, during

SAMPLES = Path(__file__).parents[2] / "replay_data"
VALVE = SAMPLES / "blocked_valve.csv"
PAGE = Path("report.html")
CHARTS = ["The first two components, coloured by score", "Distribution of scores", "Scree curve", "Loadings"]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def replay(*arguments):
    return CliRunner().invoke(main, ["replay", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def show(browser):
    def opened(*arguments, width=1100):
        result = replay(*arguments, "--report", PAGE)
        assert result.exit_code == 0, result.output
        browser.open(PAGE, width)
        assert browser.requests == [PAGE.resolve().as_uri()]
        assert not browser.complaints
        assert not browser.overflows
        assert not re.search(r"\b(nan|inf|None)\b", PAGE.read_text(encoding="utf-8"))
        return browser

    return opened


def trio(rows, seed=0):
    """Three simulated sensors that follow one load."""
    random = np.random.default_rng(seed)
    load = random.normal(size=rows)
    return {name: 50 + load + random.normal(0, 0.05, rows) for name in ("a", "b", "c")}


def exported(tags):
    """The arguments that replay a simulated machine after its first week."""
    frame = pl.DataFrame(tags).with_columns(time=1_767_225_600 + 60 * pl.int_range(pl.len()))
    frame[:WEEK].write_csv("past.csv")
    frame[WEEK:].write_csv("live.csv")
    return "live.csv", "--train", "past.csv"


def test_faults_that_stand_together_keep_their_own_sensors_and_scores(show):
    rows = WEEK + DAY
    tags = machines.pump(0, rows, speed=[(WEEK + 4 * HOUR, rows, 1200)])
    tags["discharge"] += 0.2 * during(rows, WEEK + 6 * HOUR, WEEK + 20 * HOUR)
    tags["vibration"] += 10 * during(rows, WEEK + 12 * HOUR, WEEK + 15 * HOUR)
    page = show(*exported(tags))
    parts = {text.split("\n")[0]: text for text in page.texts("article")}
    first, second = parts["Alert 1: Abnormal behaviour in discharge"], parts["Alert 2: Abnormal behaviour in vibration"]
    assert "vibration" not in first and "discharge" not in second
    low, high = (float(re.search(r"Highest score: ([\d.]+)", text)[1]) for text in (first, second))
    assert high > 3 * low > 3


def test_a_changed_cycle_is_told_as_a_time(show):
    Path("own.toml").write_text('[[assets]]\nname = "live"\ntopic = "t"\nconditions = ["loaded"]')
    tags = machines.compressor(0, WEEK + DAY, leak=0.19 * during(WEEK + DAY, WEEK + 8 * HOUR))
    page = show(*exported(tags), "--config", "own.toml")
    assert re.match(r"loaded stays at [01] for [\d.]+ min at a time, expected [\d.]+ min\.", page.texts(".lead")[0])
    assert not page.texts("article:first-of-type table")


def test_an_angle_is_not_averaged_across_north(show):
    tags = machines.turbine(0, WEEK + DAY, veer=30)
    tags["nacelle"] = (tags["nacelle"] + 25 * during(WEEK + DAY, WEEK + HOUR)) % 360
    assert re.match(r"(nacelle|vane) is [\d.]+, expected [\d.]+", show(*exported(tags)).texts(".lead")[0])


def test_a_new_product_is_no_fault_and_no_number(show):
    tags = machines.extruder(0, WEEK + 2 * DAY, runs=[(WEEK + 8 * HOUR, WEEK + 18 * HOUR, "rod")])
    arguments = exported(machines.in_words(tags))
    page = show(*arguments)
    assert page.texts("h1") == ["No abnormal behaviour was found"]
    assert "New conditions" in page.texts("h2") and "product is rod" in page.text
    assert "product" not in page.texts(".loadings")[0]
    summary = replay(*arguments).stdout
    assert "Alerts      none" in summary and "Novelties   1" in summary and "novelty (info)" in summary


def test_a_newcomer_finds_when_and_where_a_tennessee_eastman_fault_began(show, datasets):
    page = show(datasets / "tep/fault_04.csv.gz", "--train", datasets / "tep/train.csv.gz", "--label", "label")
    assert re.fullmatch(r"Abnormal behaviour began at row 16[0-3] and showed in XMV_10.*", page.texts("h1")[0])
    assert re.match(r"XMV_10 averaged 44\.9 where 41\.\d was expected", page.texts(".point")[0])
    assert page.texts("h4")[:2] == ["When it happened", "XMV_10"]
    assert "labels first mark a fault at row 160" in page.text


@pytest.mark.parametrize("method", METHODS)
def test_each_method_gives_every_chart_and_the_same_results_as_without_a_report(show, method):
    pl.read_csv(SAMPLES / "bearing_wear.csv")[300:1250].write_csv("wear.csv")
    arguments = "wear.csv", "--warmup", 400, "--method", method, "--label", "label"
    page = show(*arguments, "--scores", "with.csv", "--alerts", "with.jsonl")
    replay(*arguments, "--scores", "without.csv", "--alerts", "without.jsonl")
    for suffix in ("csv", "jsonl"):
        assert Path(f"with.{suffix}").read_bytes() == Path(f"without.{suffix}").read_bytes()
    events = [json.loads(line) for line in Path("with.jsonl").read_text().splitlines()]
    raised = [event for event in events if event["event"] == "raised"]
    assert page.texts("dd")[0] == str(len(raised) or "none")
    assert all(event["since"][11:19] in page.text for event in raised)
    assert page.texts("h4")[-4:] == CHARTS


def test_the_verdict_and_the_chart_agree_with_the_fault_on_a_phone(show):
    page = show(VALVE, "--warmup", 600, "--label", "label", "--timezone", "Europe/Berlin", width=360)
    assert re.match(r"Abnormal behaviour began at 09:15:0\d on 1 Jan 2026 and showed in flow", page.texts("h1")[0])
    actual = re.match(r"flow averaged ([\d.]+) where .* lower", page.texts(".point")[0])[1]
    assert float(actual) == pytest.approx(pl.read_csv(VALVE).filter(label=1)["flow"].mean(), abs=0.5)
    for lane in ("alarm", "label"):
        box = page.evaluate(f"(b => [b.x, b.x + b.width])(document.querySelector('.lane .{lane}').getBBox())")
        assert np.array(box) / 2000 == pytest.approx([900 / 1500, 1200 / 1500], abs=0.015)
    page.print("report.pdf")
    assert 2 <= len(re.findall(rb"/Type /Page\b", Path("report.pdf").read_bytes())) <= 4


def test_no_alert(show):
    page = show(SAMPLES / "healthy.csv", "--ignore", "label")
    assert page.texts("h1") == ["No abnormal behaviour was found"]
    assert "may have missed a fault" in page.text
    assert page.texts("h4") == ["The score over time", *CHARTS]


def test_several_files_come_most_serious_first(show):
    page = show(SAMPLES / "healthy.csv", SAMPLES / "stuck_sensor.csv", VALVE, "--warmup", 600, "--label", "label")
    assert page.texts("h1")[0] == "2 of 3 assets raised alerts"
    assert page.texts(".asset .kicker") == ["blocked_valve", "stuck_sensor", "healthy"]
    assert "discharge_pressure is stuck at" in page.text
    assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")


def test_of_many_assets_the_faulty_and_the_unscored_are_drawn(show):
    units = [pl.DataFrame(trio(5 if unit == 10 else 260, unit)).with_row_index("second") for unit in range(12)]
    units[11] = units[11].with_columns(b=pl.col("b") + 3 * (pl.col("second") >= 230))
    frame = pl.concat(unit.with_columns(unit=pl.lit(f"pump{at}")) for at, unit in enumerate(units))
    frame.sort("second").select(pl.exclude("second"), time=pl.col("second") + 1_767_225_600).write_csv("plant.csv")
    page = show("plant.csv", "--asset-column", "unit", "--warmup", 200)
    assert page.texts(".asset .kicker")[:2] == ["pump11", "pump10"]
    assert len(page.texts(".asset")) == 8
    assert "The 8 most serious are drawn" in page.text
    assert "1 more asset could not be scored" in page.text


def test_names_stay_text(show):
    name = "<img src=x>\"'</svg></title><script>1</script>&amp;"
    frame = pl.read_csv(VALVE).drop("label").rename({"flow": name, "discharge_pressure": "p" * 5000})
    frame.write_csv("a&b.csv")
    page = show("a&b.csv", "--warmup", 600, width=360)
    assert name in page.texts("h1")[0]
    assert name in page.texts("h4")
    assert "a&b.csv" in page.text
    assert page.texts("img, script") == []


def test_one_sensor_with_gaps_and_a_garbage_reading(show):
    values = trio(900)["a"]
    values[700:720], values[::97] = 3e38, np.nan
    pl.DataFrame({"a": values, "fixed": 1.0}).write_csv("one.csv")
    page = show("one.csv", "--warmup", 500)
    assert "row 700" in page.texts("h1")[0]
    assert "no principal components to draw" in page.text


def test_hundreds_of_alerts_make_a_small_page_that_keeps_the_worst(show):
    sensors = trio(45_000)
    sensors["a"][1000:] += 2 * (np.arange(44_000) % 200 < 5)  # far enough apart not to be one that flaps
    sensors["b"][9020:9024] += 500
    pl.DataFrame(sensors).write_csv("many.csv")
    page = show("many.csv", "--warmup", 900)
    assert re.match(r"The most serious of 2\d\d alerts began at row 9,020 and showed in b", page.texts("h1")[0])
    assert float(re.search(r"\((\d+) higher", page.texts(".point")[0])[1]) == pytest.approx(500, abs=2)
    assert len(page.texts("article")) == 20
    assert re.search(r"100 of the 2\d\d alerts", page.text)
    assert PAGE.stat().st_size < 500_000


def test_expected_values_come_from_the_model_that_raised_the_alert():
    """What the model learns later, even within one block of the file, does not change them."""
    sensors, verdicts = trio(6000), []
    sensors["a"][700:720] += 2
    sensors["a"][1000:] += np.linspace(0, 0.5, 5000)
    for rows in (900, 6000):
        pl.DataFrame(sensors)[:rows].write_csv("drift.csv")
        recording, report = Recording(Path("drift.csv")), Report([Path("drift.csv")], None)
        report.begin(recording)
        report.end(replay_recording(recording, Settings(warmup=500), report=report))
        verdicts.append(re.search(r'<article id="alert-1-1">.*?</article>', report.html().decode())[0])
    assert verdicts[0] == verdicts[1]


def test_a_failed_replay_spares_the_last_report_and_no_input_is_overwritten():
    PAGE.write_text("the last")
    pl.read_csv(VALVE)[:50].write_csv("short.csv")
    assert replay("short.csv", "--report", PAGE).exit_code == 2
    assert PAGE.read_text() == "the last"
    assert "would overwrite" in replay("short.csv", "--report", "short.csv").stderr
    assert "folder does not exist" in replay(VALVE, "--report", "nowhere/report.html").stderr
