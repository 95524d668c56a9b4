"""One asset's part of a replay's report."""

from collections.abc import Iterator

import numpy as np

from streamer.records import Suspect
from streamer.report import charts, drawings, words
from streamer.report.axes import number
from streamer.report.episode import Episode
from streamer.report.markup import Content, Html, join, tag
from streamer.report.page import columns, facts, figure, note, section, table
from streamer.report.plot import legend
from streamer.report.story import Story
from streamer.words import counted

_MOST_TRACES = 4


def chapter(story: Story, anchor: str) -> Html:
    """All that follows the asset's verdict."""
    if not story.scored:
        return Html()
    share = story.in_alarm / story.scored
    figures = (
        ("Alerts", f"{story.alerts:,}" if story.alerts else "none"),
        ("Rows in alarm", "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"),
        ("Highest score", _times_limit(story.peak)),
        ("Recording", story.clock.length(story.end - story.span[0])),
    )
    caption = (
        "The score says how far the machine is from the behaviour that was learned as normal. "
        "An alert begins when it stays over the limit of 1. Each fault has its own alert, and the score is that of "
        f"the worst. {_labelled(story)}"
    )
    return join(
        facts(figures),
        figure("When it happened" if story.alerts else "The score over time", drawings.timeline(story), caption),
        section("Which sensors showed it", *_alerts(story, anchor)) if story.alerts else None,
        section("New conditions", *_novelties(story)) if story.novelties else None,
        section("For the engineer", columns(*_analysis(story))),
    )


def _labelled(story: Story) -> str:
    starts = story.labels.runs()[0]
    return f"The file's own labels first mark a fault at {story.clock.at(starts[0])}." if len(starts) else ""


def _times_limit(score: float) -> str:
    return f"{number(score, 1 if score >= 10 else 0.1 if score >= 2 else 0.01)} \N{MULTIPLICATION SIGN} limit"


def _alerts(story: Story, anchor: str) -> Iterator[Content]:
    drawn = {episode.number: episode for episode in story.drawn}
    yield note(
        "A sensor's expected value is what the other sensors imply that it should read. ",
        f"Of {story.alerts:,} alerts, {len(drawn)} are drawn: the first, the highest and the most serious. "
        * (len(drawn) < story.alerts),
        "The most serious comes first." * (len(drawn) > 1),
    )
    for episode in drawn.values():
        yield tag("article", *_episode(story, episode), id=f"{anchor}-{episode.number}")
    if story.alerts == 1:
        return
    whole = len(story.episodes) == story.alerts
    yield tag("h3", "All alerts" if whole else f"{len(story.episodes)} of the {story.alerts:,} alerts")
    if not whole:
        yield note(
            "The first, the highest and the most serious. The score's chart marks all, and --alerts writes them."
        )
    rows = (
        (
            tag("a", f"{each.number:,}", href=f"#{anchor}-{each.number}")
            if each.number in drawn
            else f"{each.number:,}",
            story.clock.stamp(each.began),
            words.lasted(story, each) + " to the end" * (each.ended is None),
            _what(each),
            _times_limit(each.peak).removesuffix(" limit") if each.peak else None,
        )
        for each in story.episodes
    )
    yield table(("Alert", "Began", "Lasted", "What", "Highest score"), rows, numeric=[4])


def _novelties(story: Story) -> Iterator[Html]:
    listed = len(story.novelties)
    yield note(
        "The machine was asked to do something not seen before, which was then learned. These are no faults. ",
        f"The first {listed} of {story.novelty_count:,} are listed." * (listed < story.novelty_count),
    )
    rows = ((story.clock.stamp(story.clock.of_alert(each.since)), words.message(each)) for each in story.novelties)
    yield table(("Began", "What"), rows)


def _what(episode: Episode) -> str:
    return f"{words.KINDS[episode.raised.kind]} in {words.culprits(episode)}" + " (for information)" * (
        not episode.warned
    )


def _episode(story: Story, episode: Episode) -> Iterator[Content]:
    clock = story.clock
    end = "the end of the recording" if episode.ended is None else clock.stamp(episode.ended)
    peak = f" Highest score: {_times_limit(episode.peak)}." if episode.peak else ""
    yield tag("h3", f"Alert {episode.number:,}: {_what(episode)}")
    yield note(f"From {clock.stamp(episode.began)} to {end} ({words.lasted(story, episode)}).{peak}")
    traced = [(each.suspect.name, each.trace) for each in words.leading(episode) if each.trace][:_MOST_TRACES]
    times = np.concatenate([[episode.began], *(trace.actual.outline()[0] for _, trace in traced)])
    span = float(times.min()), float(times.max())
    if traced:
        expected = None if episode.cycle else ("line expected", "expected")
        yield legend(("line actual", "actual"), expected, ("box tint", "alert"))
    yield columns(*(figure(words.short(name), drawings.traces(story, episode, trace, span)) for name, trace in traced))
    figures = [each.suspect.expected is not None for each in episode.witnesses.values()]
    if episode.cycle or not all(figures):  # only the message has a time, a word or a sensor's fault
        yield tag("p", f"{words.message(episode.raised)}.")
    if episode.cycle or not any(figures):
        return
    later = any(each.named_at != episode.began for each in episode.witnesses.values())
    rows = (
        (
            words.short(name),
            charts.bar(each.suspect.share or 0),
            *_readings(each.suspect),
            *["at once" if each.named_at == episode.began else f"after {clock.length(each.named_at - episode.began)}"]
            * later,
        )
        for name, each in episode.witnesses.items()
    )
    yield table(["Sensor", "Contribution", "Read", "Expected", *["Named"] * later], rows, numeric=[2, 3, 4])
    yield note("Each sensor's share of the error, and its reading, at the moment when the alert named it.")


def _readings(suspect: Suspect) -> tuple[str, ...]:
    """A text tag has none."""
    if suspect.value is None or suspect.expected is None:
        return "", ""
    return words.contrast(suspect.value, suspect.expected)[:2]


def _analysis(story: Story) -> Iterator[Html]:
    over = f"{story.over_limit:,} of {counted(story.scored, 'scored row')} lie over the limit."
    spread = figure("Distribution of scores", drawings.distribution(story), over)
    if (projection := story.cloud.project()) is None:
        yield spread
        yield note("There are no principal components to draw: that takes two sensors that vary.")
        return
    spectrum = projection.spectrum
    names = [words.short(story.sensors[column]) for column in projection.columns]
    basis = f"{projection.fitted:,} {'normal rows' if projection.normal else 'rows, few of them normal,'}"
    yield figure(
        "The first two components, coloured by score",
        charts.score_scatter(projection.points, projection.scores),
        "Each dot is a row. A high score inside the normal cloud is a fault that these two components do not show.",
    )
    yield spread
    yield figure(
        "Scree curve",
        charts.scree(spectrum.shares, spectrum.elbow),
        f"A component is a pattern in which sensors move together. These come from {basis} of this recording. "
        f"Up to the elbow, they explain {spectrum.shares[: spectrum.elbow].sum():.0%} of the variance.",
    )
    yield figure(
        "Loadings",
        charts.loadings(spectrum.axes, names, spectrum.shares),
        "Each sensor's weight in each component. Sensors of one sign rise and fall together.",
    )
