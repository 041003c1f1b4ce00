"""The licence stage. Each distinct licence text is identified once, whatever the policy."""

import json
from collections.abc import Iterable
from contextlib import closing
from dataclasses import asdict, astuple
from typing import Any

import polars as pl

from skillmill.core import progress
from skillmill.core.versions import code_version
from skillmill.engine.parcels import hashed
from skillmill.engine.rows import HOME, drop, from_dicts, releasable
from skillmill.engine.run import Run
from skillmill.engine.steps import Function, Sending, Sent, Shuffle, Step
from skillmill.rules.license import evidence, files, scan_server
from skillmill.rules.license.fields import Reading
from skillmill.rules.license.files import read_file
from skillmill.rules.license.policy import license_of, policy_of
from skillmill.rules.license.scanner import InterruptedScanError, Scanner, TooSlowError
from skillmill.rules.license.verdicts import Reason, Verdict, overrule, weigh
from skillmill.rules.safety.credentials import redact
from skillmill.stages.license.copies import restrict_copies
from skillmill.stages.shared.rulings import found, send_ruled
from skillmill.warehouse import blobs, journal
from skillmill.warehouse.cache import Cache, open_cache
from skillmill.warehouse.layout import Layout

_LABEL = "license: scan new texts"
_SEGMENT = 500
_EXHIBITS = pl.col("license_exhibits").fill_null(evidence.NOTHING)


def assessing(*then: Function) -> list[Step]:
    """Return the steps that give every row a licence, of which the last goes on with `then`."""
    return [
        Shuffle("license: list texts", list_texts, send_ruled),
        Shuffle("license: identify texts", identify_texts, pooled=False),
        Shuffle("license: weigh evidence", assess_rows, *then),
    ]


def list_texts(run: Run, *, rows: pl.DataFrame) -> Sending:
    """Send the digest of each text that is cited to a lane. Each lane loads ScanCode once."""
    cited = {
        sha for one in rows.select(_EXHIBITS).to_series().unique() for sha in evidence.digests(one)
    }
    asked = pl.DataFrame({"sha256": list(cited)}, {"sha256": pl.String})
    asker = pl.lit(rows.select(HOME.first()).item(), pl.Int32)
    yield Sent("cited", asked.with_columns(asker=asker), hashed("sha256") % run.lanes)


def identify_texts(run: Run, *, cited: pl.DataFrame) -> Sending:
    readings = identify(run.layout, cited["sha256"]) if len(cited) else {}
    encoded = pl.Series([_encode(readings[sha256]) for sha256 in cited["sha256"]], dtype=pl.String)
    yield Sent("readings", cited.with_columns(reading=encoded), pl.col("asker"))


def assess_rows(
    run: Run, *, rows: pl.DataFrame, readings: pl.DataFrame, ruled: pl.DataFrame
) -> Sending:
    """Turn the evidence that parsing collected into a licence and a status."""
    policy = policy_of(run.settings, run.rulings)
    collected = rows.select(_EXHIBITS).to_series()
    distinct = collected.unique(maintain_order=True)
    read = {sha256: _decode(reading) for sha256, reading in readings["sha256", "reading"].rows()}
    verdicts = [weigh(evidence.decode(one), read, policy) for one in distinct]
    choice = collected.replace_strict(distinct, range(len(distinct)), return_dtype=pl.UInt32)

    for ruling, key, _ in found(run, ruled, "license"):
        if (at := rows["skill_id"].index_of(key)) is not None:
            before = verdicts[choice[at]]
            verdicts.append(overrule(before, license_of(ruling), redact(ruling.reason), policy))
            choice.scatter(at, len(verdicts) - 1)

    table = from_dicts(map(_columns, verdicts)).select(pl.selectors.starts_with("license"))
    yield Sent("rows", rows.with_columns(table[choice].get_columns()) if rows.height else rows)


def withhold_copies(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    return restrict_copies(rows)


def gate_rows(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Drop what may not be redistributed, and what was never assessed."""
    reason = pl.col("license_reason").fill_null(Reason.UNRESOLVED.value)
    detail = pl.col("license_detail").fill_null("its licence was not assessed")
    return drop(rows, ~releasable(run.settings.license_policy), "license", reason, detail)


def _columns(verdict: Verdict) -> dict[str, Any]:
    return {
        "license": verdict.license,
        "license_status": verdict.status,
        "license_reason": verdict.reason and verdict.reason.value,
        "license_detail": verdict.detail,
        "license_own": verdict.own,
        "license_evidence": list(map(asdict, verdict.pieces)),
    }


def identify(layout: Layout, sha256s: Iterable[str]) -> dict[str, Reading]:
    """Read the licence files stored under these digests."""
    wanted = sorted(set(sha256s))
    cache = open_cache(layout, "licenses", code_version(files, scan_server))
    with closing(Scanner()) as scanner:
        readings = {sha256: _decode(reading) for sha256, reading in cache.values(wanted)}
        missing = [sha256 for sha256 in wanted if sha256 not in readings]
        if missing:
            progress.queue(_LABEL, len(missing))
            progress.expect(_LABEL)
        for start in range(0, len(missing), _SEGMENT):
            readings |= _read_and_cache(layout, cache, missing[start : start + _SEGMENT], scanner)
    return readings


def _read_and_cache(
    layout: Layout, cache: Cache, sha256s: list[str], scanner: Scanner
) -> dict[str, Reading]:
    lasting, passing = {}, {}
    for sha256 in sha256s:
        try:
            lasting[sha256] = read_file(blobs.get(layout, sha256), scanner.scan)
        except TooSlowError as error:
            lasting[sha256] = Reading(doubt=str(error))
        except InterruptedScanError as error:
            # A busy machine may be to blame, so the next build tries again.
            passing[sha256] = Reading(doubt=str(error))
        progress.advance(_LABEL)
    cache.store({sha256: _encode(reading) for sha256, reading in lasting.items()})
    if passing:
        journal.mark_unsettled(layout)
    return lasting | passing


def _encode(reading: Reading) -> str:
    return json.dumps(astuple(reading))


def _decode(encoded: str) -> Reading:
    license, doubt, restriction, pointers, form = json.loads(encoded)
    return Reading(license, doubt, restriction, tuple(pointers), form)
