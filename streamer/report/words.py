"""What happened to an asset, in plain words."""

import math
from collections.abc import Iterator, Sequence

from streamer.records import Alert
from streamer.report.axes import number
from streamer.report.episode import Episode, Witness
from streamer.report.markup import Html, join, tag
from streamer.report.story import Story
from streamer.words import counted

KINDS = {"anomaly": "Abnormal behaviour", "sensor": "Sensor fault", "drift": "Slow drift", "silence": "No data"}
_LONGEST_NAME = 80
_HEADLINE_NAMES = 50  # characters
_LEAST_GROWTH, _LARGE_SHARE = 1.5, 1 / 3
_PASSING = 6  # times its mean distance, at which a sensor's furthest reading tells more than its average
_FEWEST_AVERAGED = 30  # rows; the score's echo of a shorter fault would lower the average
_NARROW = 1.2  # times the limit
_ONE_SIDED = 0.7  # of a sensor's distance from the expected lies on one side, for its average to tell the story


def short(name: str, longest: int = _LONGEST_NAME) -> str:
    """Tags differ at either end, so the middle goes."""
    return name if len(name) <= longest else f"{name[: longest // 2]}…{name[1 - longest // 2 :]}"


def in_prose(names: Sequence[str], most: int = 3) -> str:
    parts = [*map(short, names[:most]), *["others"] * (len(names) > most)]
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def leading(episode: Episode) -> list[Witness]:
    """The first sensor named, then those that strayed most over the whole alert, without any named by chance."""
    named = list(episode.witnesses.values())
    if episode.raised.kind != "anomaly":
        return named
    rest = (each for each in named[1:] if each.growth >= _LEAST_GROWTH or (each.suspect.share or 0) >= _LARGE_SHARE)
    return named[:1] + sorted(rest, key=lambda each: -each.growth)


def culprits(episode: Episode) -> str:
    return in_prose([each.suspect.name for each in leading(episode)])


def lasted(story: Story, episode: Episode) -> str:
    return story.clock.length((story.end if episode.ended is None else episode.ended) - episode.began)


def headline(story: Story) -> str:
    if (main := story.main) is None:
        return "No abnormal behaviour was found" if story.scored else "No row was scored"
    names = [each.suspect.name for each in leading(main)]
    where = in_prose(names) if len(in_prose(names)) <= _HEADLINE_NAMES else in_prose(names, 1)
    when, kind = story.clock.at(main.began), KINDS[main.raised.kind]
    if story.alerts > 1:
        return f"The most serious of {story.alerts:,} alerts began at {when} and showed in {where}"
    if main.raised.kind == "anomaly":
        return f"{kind} began at {when} and showed in {where}"
    return f"A {kind.lower()} was found at {when}, in {where}"


def verdict(story: Story) -> list[Html]:
    """The paragraphs under the headline."""
    if (main := story.main) is None:
        return [join(*_all_clear(story))]
    if main.raised.kind == "sensor":
        return [join(f"{message(main.raised)}."), join(*_course(story, main))]
    told = (each for each in leading(main)[:3] if each.during.rows and not each.angle)
    departures = (tag("span", *_departure(each), cls="point") for each in told)
    return [join(*departures) or join(f"{message(main.raised)}."), join(*_course(story, main))]


def message(alert: Alert) -> str:
    return short(alert.message.removeprefix(f"{alert.asset}: ").rstrip("."), 300)


def contrast(actual: float, expected: float) -> tuple[str, str, str]:
    """Both, with the digits to tell them apart, and the difference in words."""
    step = abs(actual - expected) / 20 or None
    if step:  # so that the reader's own subtraction agrees
        actual, expected = (round(value, max(-math.floor(math.log10(step)), 0)) for value in (actual, expected))
    gap = abs(actual - expected)
    share = f", or {100 * gap / expected:.0f}%" if actual >= 0 and expected / 100 <= gap < expected * 10 else ""
    difference = f"{number(gap, step)} {'higher' if actual > expected else 'lower'}{share}"
    return number(actual, step), number(expected, step), difference


def _all_clear(story: Story) -> Iterator[str]:
    yield f"No alert was raised in {counted(story.scored, 'scored row')}. "
    if story.over_limit:
        yield f"The score passed the limit in {counted(story.over_limit, 'row')}. "
    else:
        yield "The score never passed the limit. "
    if story.novelty_count:
        yield f"The machine met new conditions {counted(story.novelty_count, 'time')}, which is no fault. "
    if story.provisional:
        yield "The model was still learning what is normal, so it may have missed a fault. "
    if len(story.labels.runs()[0]):
        yield "The file's own labels do mark a fault, which raised no alert."


def _course(story: Story, main: Episode) -> Iterator[str]:
    clock, first = story.clock, story.episodes[0]
    end = "was still standing when the recording ended" if main.ended is None else f"cleared at {clock.at(main.ended)}"
    yield f"The alert {end}, after {lasted(story, main)}. "
    if 0 < main.peak < _NARROW:
        yield "It passed the limit only narrowly. "
    if not main.warned:
        yield "It was for information only. "
    if first is not main:
        yield f"The first alert began at {clock.at(first.began)}. "
    faults = [each for each in story.episodes if each.raised.kind == "sensor"]
    if faults and main.raised.kind != "sensor":
        fault = max(faults, key=lambda each: each.rank)
        yield f"A sensor fault was found at {clock.at(fault.began)}: {message(fault.raised)}."


def _departure(witness: Witness) -> Iterator[str]:
    yield tag("b", short(witness.suspect.name))
    actual, expected, distance = witness.during.means
    passing = abs(witness.during.furthest[0] - witness.during.furthest[1]) > _PASSING * distance
    if passing or witness.during.rows < _FEWEST_AVERAGED or abs(actual - expected) < _ONE_SIDED * distance:
        yield " at its furthest read {} where {} was expected ({}).".format(*contrast(*witness.during.furthest))
        return
    yield " averaged {} where {} was expected ({}).".format(*contrast(actual, expected))
    was, was_expected, _ = witness.before.means
    if abs(was - was_expected) > abs(actual - expected) / 2:  # then the gap is not what was new
        yield " Just before, it averaged {} against {}.".format(*contrast(was, was_expected))
