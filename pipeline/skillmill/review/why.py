"""What happened to one skill, with the evidence, as lines for a person to read."""

import difflib
import json
from collections.abc import Iterable, Iterator, Mapping

from skillmill.core.text import one_line, printable
from skillmill.review import evidence
from skillmill.review.evidence import Row, one
from skillmill.rules.license.remedies import remedy
from skillmill.warehouse.database import Database
from skillmill.warehouse.missing import missing_files

MEMBERS_SHOWN = 10
DIFF_LINES_SHOWN = 80


def explain(database: Database, skill_id: str, *, full: bool = False) -> str:
    """Say what happened to a skill. Unless `full`, a long cluster and a long diff are cut short."""
    skill = one(database, "*", "ledger", skill_id)
    sections = {
        "Rulings": _rulings(database, skill),
        "Parsing": _parsing(database, skill),
        "Missing": _missing(database, skill),
        "Licence": _licence(database, skill),
        "Verdict": _verdict(database, skill),
        "Scan": _scan(database, skill),
        "Gains": _gains(database, skill),
        "Cluster": _cluster(database, skill, full),
        "Against the survivor": _difference(database, skill, full),
    }
    lines = [one_line(skill["name"] or skill["path"]), *_indented(_summary(database, skill))]
    for title, section in sections.items():
        if body := list(_indented(section)):
            lines += ["", title, *body]
    return "\n".join(lines)


def _indented(lines: Iterable[str]) -> Iterator[str]:
    """Keep each value on one indented line, so that a skill's text cannot pass for a heading."""
    return ("  " + printable(line).replace("\n", " ").rstrip() for line in lines)


def _fields(fields: Mapping[str, object]) -> Iterator[str]:
    return (f"{label:<12} {one_line(str(value))}" for label, value in fields.items() if value)


def _summary(database: Database, skill: Row) -> Iterator[str]:
    dropped = skill["outcome"] != "released"
    risk = one(database, "risk", "scans", skill["skill_id"])["risk"]
    pardoned = risk == "dangerous" and not dropped
    meaning = (
        "so the scan found, and a ruling overrules it"
        if pardoned
        else evidence.RISK_MEANINGS.get(risk)
    )
    yield from _fields(
        {
            "outcome": f"dropped at {skill['stage']}: {skill['reason']}" if dropped else "released",
            "detail": skill["detail"],
            "risk": f"{risk}: {meaning}",
            "duplicate of": skill["duplicate_of"],
            "id": skill["skill_id"],
            "repository": f"{skill['repo']} ({skill['tier']}) at {(skill['commit'] or '')[:12]}",
            "path": skill["path"],
            "source": skill["source"],
            "description": skill["description"],
        }
    )
    if dropped and not database.has_private_side:
        yield "Its text and evidence are on the warehouse's private side, which is not here."


def _rulings(database: Database, skill: Row) -> Iterator[str]:
    for row in evidence.rulings_on(database, skill):
        what = "" if row["ruling"] in ("keep", "drop") else f" {row['value']}"
        what += f", accepting the risk {row['risk']}" if row["risk"] else ""
        whose = "" if row["skill_id"] == skill["skill_id"] else f" (on {row['skill_id']})"
        ruled = f"{row['ruling']}{what}{whose}: {row['detail'] or 'applied'}"
        yield from _fields({"ruling": ruled, "reason": row["reason"]})


def _parsing(database: Database, skill: Row) -> Iterator[str]:
    if skill["spec_conformant"] is None:
        return
    conformance = "followed"
    if not skill["spec_conformant"]:
        issues = evidence.parsed(database, skill["skill_id"], "spec_issues").get("spec_issues")
        conformance = f"not followed: {', '.join(issues)}" if issues else "not followed"
    yield from _fields({"repairs": ", ".join(skill["repairs"] or ["none"]), "spec": conformance})


def _missing(database: Database, skill: Row) -> Iterator[str]:
    if skill["stage"] not in ("parse", "filter"):
        for _, path, cause in missing_files(database, [skill["skill_id"]]):
            yield one_line(f"{path}: {cause}")


def _licence(database: Database, skill: Row) -> Iterator[str]:
    if skill["license_status"] is None or skill["stage"] in ("parse", "filter"):
        return
    manifest = database.release.manifest
    policy = manifest["settings"].get("license_policy")
    if skill["repo"] in manifest.get("first_party", ()):
        policy = "none, since its source is first-party"
    yield from _fields(
        {"status": skill["license_status"], "licence": skill["license"], "policy": policy}
    )
    for piece in skill["license_evidence"] or ():
        where = " ".join(filter(None, (piece["kind"], piece["path"])))
        # A notice has no status: it travels with the skill and decides nothing.
        read = piece["status"] and f": {piece['license'] or 'not identified'}, {piece['status']}"
        note = piece["note"] and f" ({piece['note']})"
        yield from _fields({"evidence": f"{where}{read or ''}{note or ''}"})
    cure = remedy(skill["reason"], skill["tier"], skill["license_evidence"] or ())
    yield from _fields({"to settle": cure})
    for line in evidence.copyrights(database, skill["skill_id"]):
        yield from _fields({"copyright": line})


def _verdict(database: Database, skill: Row) -> Iterator[str]:
    skill_id = skill["skill_id"]
    verdict = one(database, "*", "verdicts", skill_id)
    if verdict:
        released = one(database, "quality_score, unread_files", "skills", skill_id)
        facets = (f"{facet} {verdict[facet]}" for facet in ("utility", "robustness", "safety"))
        yield from _fields(
            {
                "judge": verdict["judge"],
                "category": verdict["category"],
                "scores": f"{', '.join(facets)} (of 10)",
                "quality": released and f"{released['quality_score']:.2f}",
                "flags": verdict["flags"] is not None and ", ".join(verdict["flags"] or ["none"]),
                "not read": ", ".join(released.get("unread_files") or ()),
            }
        )


def _scan(database: Database, skill: Row) -> Iterator[str]:
    skill_id = skill["skill_id"]
    scan = one(database, "*", "scans", skill_id)
    if scan["risk"] == "not_scanned":
        yield evidence.why_not_scanned(database)
        return
    if not one(database, "judge", "verdicts", skill_id):
        yield from _fields({"safety": f"{scan['safety']} (of 10)"})
        if twin := evidence.judged_twin(database, skill):
            skill_id = twin
            yield f"It shares the scan of {twin}, which has the same files."
    for finding in evidence.findings(database, skill_id):
        place = ":".join(str(part) for part in (finding["file"], finding["line"]) if part)
        yield from _fields(
            {"finding": f"{finding['label']} at {place or 'a withheld place'} ({finding['rules']})"}
        )
        yield from (f"{'':<12} > {line}" for line in (finding["quotation"] or "").splitlines())


def _gains(database: Database, skill: Row) -> Iterator[str]:
    for row in database.dicts("FROM skill_gains WHERE content_hash = ?", [skill["content_hash"]]):
        tasks, spread = row["tasks"], f"95% interval {row['gain_low']} to {row['gain_high']}"
        tokens = "" if row["token_change"] is None else f"; tokens {row['token_change']:+}%"
        yield from _fields(
            {
                "model": row["model"],
                "gain": f"{row['gain']:+} points ({spread if tasks > 1 else 'no interval'})",
                "from": f"{row['trials']:,} trials of {tasks:,} task{'s' * (tasks > 1)}",
                "use": f"read or run in {row['read_rate']}% of its trials{tokens}",
            }
        )


def _cluster(database: Database, skill: Row, full: bool) -> Iterator[str]:
    if skill["cluster_id"] is None:
        return
    members = evidence.members(database, skill)
    if len(members) == 1:
        yield f"{skill['cluster_id']} has no other member"
        return
    yield f"{skill['cluster_id']} has {len(members):,} members; * marks this one"
    shown = members if full else members[:MEMBERS_SHOWN]
    fates = [member["reason"] or "released" for member in shown]
    for member, fate in zip(shown, fates, strict=True):
        mark = "*" if member["skill_id"] == skill["skill_id"] else " "
        link = f"{member['method']} {member['score']:.2f}" if member["method"] else "centre"
        yield (
            f"{mark} {member['skill_id']}  {fate:<{max(map(len, fates))}}  {link:<14}  "
            f"{member['repo']}/{member['path']}"
        )
    yield from _more(len(members) - len(shown), "members")


def _difference(database: Database, skill: Row, full: bool) -> Iterator[str]:
    skill_id, survivor = skill["skill_id"], skill["duplicate_of"]
    if survivor is None or not database.has_private_side:
        return
    files = evidence.file_differences(database, skill_id, survivor)
    if not files:
        yield "The two folders are identical."
        return
    theirs, ours = (_text(database, each) for each in (survivor, skill_id))
    lines = [f"{file['path']}: {file['difference']}" for file in files]
    if theirs is None or ours is None:
        lines.append("The text is no longer in the warehouse, so it cannot be compared.")
    elif theirs == ours:
        lines.append("The front matter and body read the same.")
    else:
        labels = f"{survivor} (survivor)", f"{skill_id} (this skill)"
        lines += difflib.unified_diff(theirs, ours, *labels, lineterm="", n=2)
    shown = lines if full else lines[:DIFF_LINES_SHOWN]
    yield from shown
    yield from _more(len(lines) - len(shown), "lines")


def _more(count: int, things: str) -> Iterator[str]:
    if count:
        yield f"... and {count:,} more {things}, which --full shows"


def _text(database: Database, skill_id: str) -> list[str] | None:
    text = evidence.parsed(database, skill_id, "front_matter", "body")
    if text.get("body") is None:
        return None
    return evidence.comparable(json.loads(text["front_matter"]), text["body"])
