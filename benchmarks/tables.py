"""The detection benchmark's tables. Each yields its heading, then its lines."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from naming import TRIALS, bias_hits, channel_hits
from peers import PEERS, measure
from product import run
from protocol import Case

from streamer.replay import Quality
from streamer.settings import METHODS, SENSITIVITIES

Table = Iterator[Sequence[object]]
_FIGURES = ("told", "repeats", "false raises", "`info`", "detected", "far", "F1", "caught", "false alerts", "AP")
_KINDS = ("anomaly", "drift", "sensor", "novelty")


def summary(cases: list[Case]) -> Table:
    yield "Set", *_FIGURES
    for name, group in _groups(cases).items():
        runs = [run(case, "normal") for case in group]
        refused = sum(each.refused for each in runs)
        yield name + f" ({refused} refused)" * bool(refused), *_figures(each.quality for each in runs)


def machines(cases: list[Case]) -> Table:
    yield "Plant", "Machine", *_FIGURES
    for case in cases:
        if case.plant:
            yield case.set, case.name, *_figures([run(case, "normal").quality])


def healthy(cases: list[Case]) -> Table:
    yield "Recording", "Warm-up", "far", *(f"`{kind}` alerts" for kind in _KINDS), "all alerts"
    for case in cases:
        for warmup in () if case.label else (case.warmup, None):
            result = run(replace(case, warmup=warmup), "normal")
            length, raised = f"{warmup:,} rows" if warmup else "default", result.raised
            yield case.name, length, _share(result.quality.far, 4), *(raised[kind] for kind in _KINDS), raised.total()


def sensitivity(cases: list[Case]) -> Table:
    yield "Set", "Sensitivity", *_FIGURES
    for name, group in _groups(cases).items():
        for level in SENSITIVITIES:
            yield name, level, *_figures(run(case, level).quality for case in group)


def methods(cases: list[Case]) -> Table:
    yield (
        "Method",
        "tep detected",
        "tep far",
        "skab F1",
        "skab far",
        "smd AP",
        "wells detected",
        "wells far",
        "Healthy: alerts",
    )
    groups = _groups(cases)
    for method in METHODS if {"tep", "skab", "smd", "wells"} <= groups.keys() else ():
        tep, skab, smd, wells = (
            sum((run(case, "normal", method).quality for case in groups[name]), Quality())
            for name in ("tep", "skab", "smd", "wells")
        )
        alerts = ", ".join(str(run(case, "normal", method).raised.total()) for case in cases if not case.label)
        shares = tep.detected, tep.far, skab.f1, skab.far, smd.ap, wells.detected, wells.far
        yield f"`{method}`", *map(_share, shares), alerts


def naming(cases: list[Case]) -> Table:
    yield "Test", "Hit rate", "By chance", "Counted"
    listed = [hit for case in cases if case.set == "smd" for hit in channel_hits(case)]
    if caught := [hit for hit in listed if hit]:
        shares = (_share(fmean(column)) for column in zip(*caught, strict=True))
        yield "smd: a labelled channel is in the top 3", *shares, f"{len(caught)} caught of {len(listed)} faults"
    for case in cases:
        if (case.set, case.name) == ("tep", "normal") and (hits := list(bias_hits(case))):
            rate, chance = _share(fmean(hits)), _share(1 / len(case.recording().sensors))
            yield "tep: the biased sensor is first", rate, chance, f"{len(hits)} that alert of {TRIALS} trials"


def peers(cases: list[Case]) -> Table:
    yield "Set", "Peer", *_FIGURES
    for name, group in _groups(case for case in cases if not case.plant).items():
        for peer_name, peer in PEERS.items():
            yield name, peer_name, *_figures(measure(peer, case) for case in group)


def _groups(cases: Iterable[Case]) -> dict[str, list[Case]]:
    """Labelled recordings are pooled by set. Each healthy one stands alone."""
    groups: dict[str, list[Case]] = {}
    for case in cases:
        groups.setdefault(case.set if case.label else case.name, []).append(case)
    return groups


def _figures(qualities: Iterable[Quality]) -> list[object]:
    pooled = sum(qualities, Quality())
    f1 = pooled.f1 if pooled.faults else None
    shares = _share(pooled.detected), _share(pooled.far, 4), _share(f1), _share(pooled.caught)
    told = (f"{pooled.told:,} of {pooled.faults:,}", f"{pooled.repeats:,}") if pooled.faults else ("", "")
    return [
        *told,
        f"{pooled.false_raises:,}",
        f"{pooled.infos:,}",
        *shares,
        f"{pooled.false_alerts:,}",
        _share(pooled.ap),
    ]


def _share(value: float | None, decimals: int = 3) -> str:
    return "" if value is None else f"{value:.{decimals}f}"
