"""The pages, and what their forms do. A request is answered whole before the next is begun."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from skillmill.core.errors import UsageError
from skillmill.core.rulings import KINDS, obstacle
from skillmill.review import evidence
from skillmill.review.evidence import Row
from skillmill.review.site.desk import Desk
from skillmill.review.site.folders import Folder
from skillmill.review.site.listing import QUEUES, Selection
from skillmill.review.site.tabs import TABS, Visit

ROWS_A_PAGE = 50

Fields = Mapping[str, str]
"""Those of the address, and of the form that was sent."""


class Page(NamedTuple):
    template: str
    context: dict[str, Any]
    status: int = 200


def skills(desk: Desk, fields: Fields) -> Page:
    selection = Selection.of(fields)
    found = desk.listing.find(selection)
    paging, shown = _paged(found.ids, fields)
    rows = desk.listing.rows(shown)
    waiting = desk.waiting(selection) if selection.queue else []
    context = {"rows": [rows[key] for key in shown], "found": found, "waiting": waiting}
    return Page("skills.html", context | paging | {"selection": selection})


def queues(desk: Desk, _: Fields) -> Page:
    waiting = {name: desk.waiting(Selection(name)) for name in QUEUES}
    sizes = {name: len(desk.listing.find(Selection(name)).ids) for name in QUEUES}
    rows = desk.listing.rows([key for keys in waiting.values() for key in keys[:4]])
    return Page("queues.html", {"waiting": waiting, "sizes": sizes, "rows": rows})


def rulings(desk: Desk, fields: Fields) -> Page:
    paging, shown = _paged(desk.rulings[::-1], fields)
    rows = desk.listing.rows([one.skill_id for one in shown])
    return Page("rulings.html", {"shown": shown, "rows": rows} | paging)


def skill(desk: Desk, fields: Fields) -> Page:
    database, selection, key = desk.database, Selection.of(fields), fields["id"]
    folder = Folder(database, key)
    row = {**folder.skill, **desk.listing.rows([key])[key]}
    verdict = evidence.one(database, "*", "verdicts", key)
    twin = None if verdict else evidence.judged_twin(database, row)
    found = evidence.findings(database, key) or (evidence.findings(database, twin) if twin else [])
    members = evidence.members(database, row) if row["cluster_id"] else []
    other = _other(row, members, fields.get("against"))
    # The survivor, this skill and the one that it is compared with stay in view.
    members[1:] = sorted(members[1:], key=lambda member: member["skill_id"] not in (key, other))
    tab = fields.get("tab") or _first_tab(selection, found)
    if tab not in TABS:
        raise UsageError(f"there is no tab {tab!r}: choose from {', '.join(TABS)}")
    link = functools.partial(selection.url, f"/skills/{key}", against=fields.get("against"))
    visit = Visit(folder, found, other, _number(fields, "file"), _number(fields, "page"), link)
    ids = desk.listing.find(selection).ids
    return Page(
        "skill.html",
        {
            "selection": selection,
            "ids": ids,
            "position": ids.index(key) if key in ids else None,
            "skill": row,
            "verdict": verdict,
            "members": members,
            "obstacle": obstacle(row["stage"], row["reason"]),
            "tab": tab,
            "visit": visit,
            "typed": {},
        }
        | TABS[tab](visit),
    )


def rule(desk: Desk, fields: Fields) -> Page | str:
    """Record a ruling. One that settles a skill of a queue leads on to the next that waits."""
    selection, key = Selection.of(fields), fields["id"]
    view = {name: fields.get(name) for name in ("tab", "against", "file")}
    here = selection.url(f"/skills/{key}", **view)
    if (kind := next((one for one in KINDS if one == fields.get("kind")), None)) is None:
        raise UsageError(f"a ruling is one of {', '.join(KINDS)}")
    try:
        if fields.get("release") != desk.database.release.name:
            raise UsageError("a new release was built meanwhile: read the skill again")
        desk.record(here, key, kind, fields.get("why", ""), fields.get("value", ""))
    except UsageError as error:
        if desk.file is None:
            raise  # the skill's page has no form in which to say so
        page = skill(desk, fields)
        return Page(page.template, page.context | {"typed": {**fields, "error": str(error)}}, 400)
    if not selection.queue or kind not in QUEUES[selection.queue].answers:
        return here
    ids = desk.listing.find(selection).ids
    later = set(ids[ids.index(key) :] if key in ids else ids)
    following = next((each for each in desk.waiting(selection) if each in later), None)
    return selection.url(f"/skills/{following}" if following else "/")


def withdraw(desk: Desk, fields: Fields) -> str:
    key, question = fields.get("id"), fields.get("question")
    here = Selection.of(fields).url(f"/skills/{key}") if "stay" in fields else "/rulings"
    for one in desk.rulings:
        if (one.skill_id, one.ruling.question) == (key, question):
            desk.withdraw(here, one.ruling)
            return here
    raise UsageError("that ruling has been withdrawn already")


def undo(desk: Desk, fields: Fields) -> str:
    return desk.undo(_number(fields, "step"))


def _first_tab(selection: Selection, findings: Sequence[Row]) -> str:
    tab = QUEUES[selection.queue].tab if selection.queue else "findings"
    grave = any(one["risk"] != "caution" for one in findings)
    return "body" if tab == "findings" and not grave else tab


def _other(skill: Row, members: Sequence[Row], chosen: str | None) -> str | None:
    """By default the member that it was scored against, else the survivor or the closest copy."""
    others = [member["skill_id"] for member in members if member["skill_id"] != skill["skill_id"]]
    if chosen and chosen not in others:
        raise UsageError(f"{chosen} is not another member of this skill's cluster")
    centre = skill["centre_id"] if skill["method"] != "exact" else None
    return chosen or centre or next(iter(others), None)


def _paged(items: Sequence[Any], fields: Fields) -> tuple[dict[str, int], Sequence[Any]]:
    pages = max(1, -(-len(items) // ROWS_A_PAGE))
    page = min(_number(fields, "page"), pages)
    return {"page": page, "pages": pages}, items[(page - 1) * ROWS_A_PAGE : page * ROWS_A_PAGE]


def _number(fields: Fields, name: str) -> int:
    typed = fields.get(name) or "1"
    if not (typed.isdecimal() and len(typed) < 10 and int(typed)):
        raise UsageError(f"{name} must be a number from 1 up, not {typed!r}")
    return int(typed)
