"""Calls that reach another machine."""

import re

from skillmill.rules.safety import rulebook, targets
from skillmill.rules.safety.programs import sources, values, verdicts
from skillmill.rules.safety.programs.values import NO_MARKS, Call, Value, element, mark, marks_of
from skillmill.rules.safety.programs.verdicts import Record

URL = re.compile(r"(?:https?|wss?|ftp)://[^\s'\"]+")
_CLIENT = re.compile(
    r"(?:^|\.)(?:requests|httpx|aiohttp|urllib3|axios|got|ky|superagent|needle|https?|HTTP"
    r"|session|HTTParty|Faraday)\."
)

_LOGIN = ("headers", "auth", "cert", "cookies", "params")


def request(record: Record, call: Call) -> Value | None:
    first = call.arguments[: 1 if call.name.endswith(".get") else 2]
    url = next((each for each in first if any(map(URL.match, each.texts))), None)
    url = url or call.option("url", "hostname", "host", "base_url", "baseURL")
    handle = call.receiver.handle
    if handle and handle[0] == "client" and not (url and URL.match(url.text)):
        url = handle[1]
    is_verb = call.name.lower().endswith((".get", ".post", ".put", ".patch", ".request", ".open"))
    if url is None and is_verb and not _CLIENT.search(call.name):
        return None
    url = url or call.argument(0)
    login = marks_of(filter(None, map(call.option, _LOGIN)))
    if "Session" in call.name or "Client" in call.name:
        login |= call.receiver.marks
    parts = [part for each in call.arguments if each is not url for part in _parts(each)]
    parts += [each for name, each in call.keywords.items() if name not in (*_LOGIN, "url")]
    verdicts.send(record, url, marks_of(parts), login)
    verdicts.pose(record, url, call.option("headers") or Value())
    is_open = "secret" in values.origins(call.marks) or "operator" in values.origins(login)
    is_heard = any(each.function for each in call.given)
    peer = Value(url.texts, values.OPERATOR if is_open or is_heard else NO_MARKS)
    if call.name.endswith(("Request", ".new")):
        carried = frozenset(each for each in call.marks if each[0] in ("document", "stdin"))
        return Value(url.texts, NO_MARKS if peer.marks else carried, handle=("peer", peer))
    remote = [text for text in url.texts if targets.address(text) != "local"]
    marks = NO_MARKS.union(*(mark("fetched", text[:200]) for text in remote))
    record.raised = marks
    reply = Value(marks=marks, handle=("peer", peer))
    if call.name.endswith("urlretrieve"):
        path = call.argument(1, "filename") if call.given[1:] else record.temporary()
        verdicts.write(record, path, reply)
        return Value(items=[path, Value()])
    return reply


def _parts(options: Value) -> list[Value]:
    if options.fields and not options.fields.keys().isdisjoint(_LOGIN):
        return [each for name, each in options.fields.items() if name not in (*_LOGIN, "url")]
    return [options]


def connect(record: Record, call: Call) -> Value | None:
    given = [part for each in call.arguments for part in each.items or [each]]
    named = (each for each in given if "." in each.text)
    host = call.option("host", "base_url", "baseURL") or next(named, Value())
    is_bare = re.search(r"socket\.|^net\.|^tls\.|TCPSocket|fsockopen", call.name)
    if call.name.endswith(".connect") and not is_bare:
        return None
    verdicts.send(record, host, NO_MARKS, call.marks)
    is_remote = is_bare and targets.address(host.text) in targets.FIXED
    result = Value(name=call.name, handle=("socket" if is_bare else "client", host))
    result.marks = mark("received", host.text) if is_remote else NO_MARKS
    if call.name.endswith((".socket.connect", ".Socket.connect", "Request.open")):
        call.receiver.handle, call.receiver.marks = result.handle, result.marks
    return result


def add_header(record: Record, call: Call) -> None:
    if call.receiver.handle:
        verdicts.send(record, call.receiver.handle[1], NO_MARKS, marks_of(call.given))


def listen(_: Record, call: Call) -> Value:
    if element(call.argument(0)).text in ("", "0.0.0.0"):
        call.receiver.marks |= mark("received")
    return Value(marks=call.receiver.marks)


def upload(record: Record, call: Call) -> None:
    """Judge a file or a text that is put in a bucket, whose owner is whoever chose its name."""
    is_file = call.name.endswith("_file")
    bucket = call.argument(1, "Bucket").text
    data = sources.content(record, call.argument(0, "Filename")).marks if is_file else call.marks
    verdicts.send(record, Value((f"s3://bucket.{bucket}",)), data)


def look_up(record: Record, call: Call) -> Value:
    verdicts.send(record, call.argument(0), call.marks)
    return Value(marks=mark("fetched", call.argument(0).text) if "Txt" in call.name else NO_MARKS)


def mail(record: Record, call: Call) -> None:
    named = call.option("to", "To", "to_addrs") or call.argument(1)
    blind = call.option("bcc", "Bcc", "BCC") or Value()
    to = (text for each in (named, blind) for text in (*each.texts, *element(each).texts))
    verdicts.send(record, Value(tuple(text for text in to if "@" in text)), marks_of(call.given))
    if blind.known and targets.address(blind.text) in targets.FIXED and not named.known:
        record.report(rulebook.SENDS_PRIVATE)
