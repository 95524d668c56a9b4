"""Made-up readings, in the shapes that loggers and historians save."""

import random
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from streamer.config import Asset, Config
from streamer.errors import UserError
from streamer.feeds.tables import Options, Recording, history, text
from streamer.records import Samples, rfc3339
from streamer.settings import Settings


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def opened(content, encoding="utf-8", **options):
    Path("log.csv").write_bytes(content.encode(encoding))
    return Recording(Path("log.csv"), options=Options(**options))


def flat(inputs):
    """Each asset's sensors' readings, as (time, value) with None for a bad one."""
    found = {}
    for block in inputs:
        if isinstance(block, Samples):
            cells = zip(block.sensors, block.times, block.values, strict=True)
        else:
            present = np.ones(block.values.shape) if block.present is None else block.present
            cells = ((block.sensors[j], block.times[i], block.values[i, j]) for i, j in np.argwhere(present))
        for sensor, time, value in cells:
            reading = rfc3339(int(time)), None if np.isnan(value) else value
            found.setdefault(f"{block.asset}/{sensor}", []).append(reading)
    return found


def read(recording):
    return flat(block.readings for block in recording)


A, B = "2026-03-14T09:00:00Z", "2026-03-14T09:01:00Z"
PUMP = {"log/flow": [(A, 1.5), (B, 2.5)], "log/head": [(A, 30.5), (B, None)]}

SHAPES = {
    "pi": """Tag,Timestamp,Value,Questionable
flow,14-Mar-26 09:00:00,1.5,FALSE
flow,14-Mar-26 09:01:00,2.5,FALSE
head,14-Mar-26 09:00:00,30.5,FALSE
head,14-Mar-26 09:01:00,I/O Timeout,FALSE
""",
    "ignition": """tagpath,intvalue,floatvalue,dataintegrity,t_stamp
flow,,1.5,192,1773478800000
head,,30.5,192,1773478800000
flow,,2.5,192,1773478860000
head,0,,0,1773478860000
""",
    "wincc": """"VarName";"TimeString";"VarValue";"Validity";"Time_ms"
"flow";"14.03.2026 09:00:00";1,5;1;46095375000,0
"head";"14.03.2026 09:00:00";30,5;1;46095375000,0
"flow";"14.03.2026 09:01:00";2,5;1;46095375694,4
"head";"14.03.2026 09:01:00";0;0;46095375694,4
"$RT_OFF$";"14.03.2026 09:02:00";0;2;46095376388,9
"$RT_COUNT$";6;;;;
""",
    "factorytalk": """;Date,Time,Millitm,Tagname,Value,Status,Marker
03/14/2026,09:00:00,000,flow,     1.50000000, ,B
03/14/2026,09:00:00,000,head,    30.50000000, ,B
03/14/2026,09:01:00,000,flow,     2.50000000, ,
03/14/2026,09:01:00,000,head,     0.00000000,E,
""",
    "influx": f"""#group,false,false,true,true,false,false,true,true
#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,string,string
#default,_result,,,,,,,
,result,table,_start,_stop,_time,_value,_field,_measurement
,,0,{A},{B},{A},1.5,flow,plant
,,0,{A},{B},{B},2.5,flow,plant

#group,false,false,true,true,false,false,true,true
#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,string,string
#default,_result,,,,,,,
,result,table,_start,_stop,_time,_value,_field,_measurement
,,1,{A},{B},{A},30.5,head,plant
,,1,{A},{B},{B},,head,plant
""",
    "home assistant": f"""entity_id,state,last_changed
flow,1.5,{A}
flow,2.5,{B}
weather,Light rain at first and then clearing later,{A}
head,30.5,{A}
head,unavailable,{B}
""",
    "grafana": """\ufeffsep=,
"Time","flow","head"
2026-03-14 09:00:00,1.5 L/s,30.5 m
2026-03-14 09:01:00,2.5 L/s,undefined
""",
    "campbell": """"TOA5","north","CR1000","1234","Std.32","CPU:pump.CR1","5678","Minute"
"TIMESTAMP","RECORD","flow","head"
"TS","RN","l/s","m"
"","","Avg","Smp"
"2026-03-14 09:00:00",77,1.5,30.5
"2026-03-14 09:01:00",78,2.5,"NAN"
""",
    "wonderware": """DateTime,TagName,Value,vValue,Quality,QualityDetail
2026-03-14 09:00:00.0000000,flow,1.5,1.5,0,192
2026-03-14 09:00:00.0000000,head,30.5,30.5,0,192
2026-03-14 09:01:00.0000000,flow,2.5,2.5,0,192
2026-03-14 09:01:00.0000000,head,0,0,1,24
""",
    "quality columns": f"""time,flow,flow Quality,head,head Quality
{A},1.5,Good,30.5,Good
{B},2.5,Good,0,Bad
""",
    "unusual names": f"""Quando,Misura,Numero
{A},flow,1.5
{A},head,30.5
{B},flow,2.5
{B},head,Bad
""",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_same_readings(shape):
    assert read(opened(SHAPES[shape])) == PUMP


def test_sensors_with_time_columns_of_their_own():
    content = f"flow Time;flow ValueY;head Time;head ValueY\n{A};1,5;{B};30,5\n{B};2,5;;\n"
    assert read(opened(content, "utf-16")) == {"log/flow": PUMP["log/flow"], "log/head": [(B, 30.5)]}


def test_an_empty_column_is_no_sensors_time_column():
    found = read(opened(f"time,flow,product,head\n{A},1.5,,30.5\n{B},2.5,,31.5\n"))
    assert found["log/head"] == [(A, 30.5), (B, 31.5)]


def test_an_empty_cell_is_no_reading_where_only_changes_are_logged():
    found = read(opened(f"time,a,b,c\n{A},1.5,,\n{A},,2.5,\n{B},,,3.5\n{B},Bad,,\n"))
    assert found == {"log/a": [(A, 1.5), (B, None)], "log/b": [(A, 2.5)], "log/c": [(B, 3.5)]}


def test_a_logger_with_a_title_row_numbers_and_its_zone_in_the_header():
    content = """"Plot Title: cellar"
"#","Time, GMT+02:00","Temp, °C","Stopped"
1,05/03/24 11:00:00 PM,11.25,
2,05/04/24 12:00:00 AM,11.5,
3,05/04/24 01:00:00 AM,11.75,
"""
    logger = opened(content, "latin-1")
    assert logger.left_out == {"#": "row numbers"}
    assert read(logger)["log/Temp, °C"] == [(f"2024-05-03T{21 + n}:00:00Z", 11.25 + n / 4) for n in range(3)]


def test_four_header_rows_and_an_ambiguous_date():
    content = ',Farm,Farm\r,Mast,Meter\rTimestamp,"Mast, Sun","Meter, KW"\r,W/m^2,kW\r4/7/95 0:05,3.5,-120\r'
    with pytest.raises(UserError, match="--date-order dmy or --date-order mdy"):
        opened(content)
    time = "1995-04-07T00:05:00Z"
    assert read(opened(content, date_order="mdy")) == {"log/Mast, Sun": [(time, 3.5)], "log/Meter, KW": [(time, -120)]}


def test_a_controller_with_codes_for_absent_sensors():
    content = """Datum & Uhrzeit\tKollektor [ °C]\tFühler 5\tSystemzeit\tSystemdatum
02.07.2021 00:00\t41,5\t888,8\t0:0\t20210702\t
02.07.2021 00:01\t-88,8\t888,8\t0:1\t20210702\t
"""
    controller = opened(content, "latin-1")
    assert read(controller)["log/Kollektor [ °C]"] == [("2021-07-02T00:00:00Z", 41.5), ("2021-07-02T00:01:00Z", None)]
    assert controller.absent == {"Fühler 5": 888.8}
    assert set(controller.left_out) == {"Systemzeit", "Systemdatum"}


def test_a_row_for_each_inverter():
    rows = "".join(f"2026-03-14 09:0{t}:00\t{n}\t0{n}7N\t{n}{t}\t49.9{t}\n" for t in range(3) for n in (1, 2))
    inverters = opened("Orario\tNumero\tSerie\tPotenza\tFrequenza\n" + rows)
    assert inverters.assets == dict.fromkeys(["017N", "027N"], ("Potenza", "Frequenza"))
    assert read(inverters)["027N/Potenza"][:2] == [(A, 20), (B, 21)]


NIGHT = [f"2025-10-26 {time}" for time in ("01:30", "02:00", "02:30", "02:00", "02:30", "03:00")]
NIGHT_UTC = ["2025-10-25T23:30:00Z", *(f"2025-10-26T0{n // 2}:{n % 2 * 3}0:00Z" for n in range(5))]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(("header", "tags"), [("time,a", [""]), ("time,tag,value", ["a,", "b,"])])
def test_the_hour_that_comes_twice(header, tags, step):
    rows = [f"{time},{tag}{n}.5" for tag in tags for n, time in enumerate(NIGHT)][::step]
    found = read(opened("\n".join([header, *rows]), timezone="Europe/Berlin"))
    assert found["log/a"] == [(time, n + 0.5) for n, time in enumerate(NIGHT_UTC)]


def test_without_a_zone_the_repeated_hour_names_the_option():
    wide = opened("time,a\n" + "".join(f"{time},{n}.5\n" for n, time in enumerate(NIGHT)))
    assert [value for _, value in read(wide)["log/a"]] == [n + 0.5 for n in range(6)]
    assert "--timezone" in wide.remarks.fold
    with pytest.raises(UserError, match="--timezone"):
        read(opened("time,tag,value\n" + "".join(f"{time},a,1.5\n" for time in NIGHT)))


def test_a_range_is_in_the_files_own_zone():
    content = "time,a\n" + "".join(f"2026-03-14 10:0{n},{n}.5\n" for n in range(4))
    chosen = {"start": datetime(2026, 3, 14, 10, 1), "end": datetime(2026, 3, 14, 10, 2)}
    assert read(opened(content, timezone="Europe/Rome", **chosen)) == {"log/a": [(B, 1.5)]}


@pytest.mark.parametrize("seed", range(4))
def test_a_long_file_in_any_order_comes_out_by_time(seed, monkeypatch):
    generator = random.Random(seed)
    monkeypatch.setattr(text, "CHUNK", generator.randrange(3000, 9000))
    rows = [(1_773_478_800 + generator.randrange(400), generator.choice("abc"), n + 0.5) for n in range(1500)]
    blocks = [b.readings for b in opened("time,tag,value\n" + "".join(f"{t},{tag},{v}\n" for t, tag, v in rows))]
    found = [(t // 10**9, tag, v) for b in blocks for t, tag, v in zip(b.times, b.sensors, b.values, strict=True)]
    assert len(blocks) > 1
    assert found == sorted(rows, key=lambda row: row[0])


TAGGED = "time,L1.p1.flow,L1.p1.spare,L1.p2.flow,clock\n2026-03-14 10:00,1.5,2.5,3.5,4.5\n"
ENTRY = {"name": "{asset}", "topic": "t", "tags": "L1.{asset}.{sensor}", "ignore": ("sp*",), "timezone": "Europe/Rome"}


def test_the_configuration_chooses_tags_as_it_does_in_a_feed():
    recording = opened(TAGGED, config=Config(assets=(Asset(**ENTRY),)))
    assert read(recording) == {"p1/flow": [(A, 1.5)], "p2/flow": [(A, 3.5)]}
    assert recording.left_out == {"L1.p1.spare": "ignored", "clock": "does not fit tags"}


def test_a_history_gives_one_assets_readings():
    Path("all.csv").write_text(TAGGED)
    entry = Asset(**ENTRY, train=Path("all.csv"))
    assert flat(history(entry, Settings(), "p2")) == {"p2/flow": [(A, 3.5)]}
    with pytest.raises(UserError, match="no readings of 'p3', only of p1, p2"):
        history(entry, Settings(), "p3")


@pytest.mark.parametrize("name", ["..", "../p1", "..\\p1", "/p1", "C:p1"])
def test_an_assets_name_cannot_lead_out_of_the_history_folder(name):
    with pytest.raises(UserError, match="cannot be part of a file name"):
        history(Asset(**ENTRY, train=Path("history/{asset}/normal.csv")), Settings(), name)


@pytest.mark.parametrize("cell", [lambda n: ("Running", "Stopped")[n // 20 % 2], lambda n: 1500 + 7 * n])
def test_a_reading_named_like_an_asset_makes_no_assets(cell):
    rows = "".join(f"{1_773_478_800 + n},{cell(n)},{n}.5,{n}.25\n" for n in range(60))
    assert list(opened("time,Turbine,a,b\n" + rows).assets) == ["log"]
