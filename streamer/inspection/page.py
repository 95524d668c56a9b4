"""The studies as one self-contained page."""

from collections.abc import Iterator, Sequence

from streamer.feeds.tables import Recording
from streamer.inspection import wording
from streamer.inspection.advice import warmup_for
from streamer.inspection.structure import Structure
from streamer.inspection.study import Study
from streamer.report import charts
from streamer.report.markup import Content, Html, join, tag
from streamer.report.page import columns, facts, figure, header, note, page, section, table
from streamer.words import counted

_MOST_DRAWN = 20  # assets


def draw(recording: Recording, studies: Sequence[Study], settings: str) -> bytes:
    kicker = f"streamer inspect · {recording.path.name}"
    body: list[Content] = []
    if len(studies) > 1:
        verdicts = table(["Asset", "Verdict"], [(each.asset.name, wording.verdict(each)[0]) for each in studies])
        body += [header(kicker, counted(len(studies), "asset")), verdicts]
        if len(studies) > _MOST_DRAWN:
            body.append(note(f"The first {_MOST_DRAWN} are drawn. The terminal has them all."))
    for study in studies[:_MOST_DRAWN]:
        headline, reasons = wording.verdict(study)
        top = header(kicker if len(studies) == 1 else f"Asset {study.asset.name}", headline, *reasons)
        body += [top if len(studies) == 1 else tag("section", top), *_sections(recording, study)]
    if left_out := wording.left_out(recording):
        body.append(section("Columns left out", *(tag("p", line) for line in left_out)))
    lines = (join(line, Html("\n")) for line in settings.split("\n"))
    body.append(section("Settings", tag("pre", *lines, style="white-space:pre-wrap;overflow-wrap:anywhere")))
    return page(f"{recording.path.name}: inspection", *body)


def _sections(recording: Recording, study: Study) -> Iterator[Html]:
    structure = study.structure
    if structure and len(structure.sensors) > 1:
        yield facts(
            [
                ("Moving sensors", f"{len(structure.sensors):,} of {len(study.asset.sensors):,}"),
                ("Leading components", str(structure.leading)),
                ("They explain", f"{structure.explained:.0%}"),
                ("Odd rows", f"{structure.dropped.sum():,} of {len(study.times):,}"),
            ]
        )
    quality = wording.sensors(recording, study)
    rows = note(" ".join(wording.rows(study)))
    yield section("Rows and sensors", rows, table(["Oddity", "Sensors", "Meaning"], quality) if quality else None)
    if learned := [tag("p", line) for line in wording.learned(study)]:
        yield section("What is learned", *learned)
    sentence, shifts = wording.sharpness(study)
    if sentence:
        yield section(
            "Sharpness", tag("p", sentence), table(wording.SHARPNESS_HEADS, shifts, [1, 2]) if shifts else None
        )
    if not structure:
        return
    if len(structure.spectrum.shares) > 1:
        yield _components(structure)
    sentence, places = wording.dropped(study)
    odd = [tag("p", sentence)]
    if places:
        sentence, inflated = wording.inflated(structure)
        odd += [table(["When", "Length", "Sensor furthest off"], places), tag("p", sentence)]
        if inflated:
            odd.append(table(["Eigenvalue of", "Inflated", "Its sensors"], inflated))
    yield section("Odd rows", *odd)
    yield section("Warm-up", *(tag("p", line) for line in (*wording.set_aside(study), warmup_for(study).reason)))


def _components(structure: Structure) -> Html:
    spectrum = structure.spectrum
    elbow = None if structure.grade == "unrelated" else spectrum.elbow
    groups = [("near", "kept", structure.clean), ("over", "dropped by robust PCA", structure.dropped)]
    scatter = charts.scatter(structure.scores[:, :2], groups)
    loadings = charts.loadings(spectrum.axes[: max(structure.leading, 3)], structure.sensors, spectrum.shares)
    return section(
        "Components",
        columns(
            figure("How much each explains", charts.scree(spectrum.shares, elbow), wording.decay(structure)),
            figure(
                "The rows on the first two", scatter, "A dot is a row. Separate clouds are separate loads or modes."
            ),
            figure("Loadings", loadings, "Each sensor's weight in each component. Those of one colour rise together."),
        ),
    )
