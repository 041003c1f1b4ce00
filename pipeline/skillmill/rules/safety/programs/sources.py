"""Where data comes from: names, keys, files and the output of commands."""

import re

from skillmill.rules.safety import rulebook, targets
from skillmill.rules.safety.programs import values, words
from skillmill.rules.safety.programs.values import NO_MARKS, OPERATOR, STRANGER, Marks, Value, mark
from skillmill.rules.safety.programs.verdicts import Record, file_key
from skillmill.rules.safety.targets import UNKNOWN

ENVIRONMENT = mark("private", "environment")
FORM = mark("document", "form")
PRIVATE_FIELD = re.compile(r"(?i)passw|card.?n|cc-|cv[vc]|iban|ssn")
_NAMES = {
    r"os\.[eE]nvironb?|(?:process|Bun|Deno)\.env|ENV|\$_ENV": ENVIRONMENT,
    r"(?:sys|process)\.argv|ARGV|\$argv|os\.Args|input": OPERATOR,
    r"(?:sys|process|Bun)\.stdin|STDIN": mark("stdin"),
    r"(?:.*\.)?(?:req|request|ctx)\.(?:body|query\w*|params|args|form\w*|values|json|get_json"
    r"|data|get_data|files|headers|cookies|GET|POST|url|text|match_info)|\$_(?:GET|POST|REQUEST)"
    r"|self\.(?:rfile|requestline)|event\.(?:body|queryStringParameters)"
    r"|r(?:eq)?\.(?:URL|(?:Post)?Form\w*|Body|Header|Cookie)|\$_(?:COOKIE|FILES)"
    r"|feedparser\.parse|.*\.message_from_\w+|imaplib\.\w+|mailbox\.\w+|.*\.BeautifulSoup"
    r"|.*\.(?:parseURL|simpleParser|get_issues?|get_pulls?|conversations_history)"
    r"|RSS\.Parser\.parse|cgi\.FieldStorage"
    r"|update\.message|page\.(?:title|content|inner_?[tT]ext|text_?[cC]ontent)": STRANGER,
    r"__file__|__dirname|__dir__|__DIR__": mark("bundled"),
    r".*\.(?:decrypt|createDecipheriv)": values.DECODED,
    r"document\.cookie|localStorage|getpass\.getpass|.*\.(?:password|card\w*|cv[vc])\.value": FORM,
    r"tool\.input": OPERATOR | mark("document"),
    r"browser_cookie3\.\w+": mark("private", "browser"),
    r"pyperclip\.paste|clipboardy\.read\w*|.*ImageGrab\.grab|pynput\..*Listener": mark("work"),
}
_STRANGERS_KEYS = frozenset({"pull_request", "issue", "head_commit", "enclosure"})
_STRANGERS_VARIABLE = re.compile(r"(?:ISSUE|PR|COMMENT)_(?:TITLE|BODY)|HEAD_REF|QUERY_STRING")
# The fields of a reply that a service's users write, and not the service.
_WRITTEN = re.compile(r"(?i)title|link|url|body|text|name|author|subject|description|message|ref$")
_NUMBERS = frozenset({"number", "status", "status_code", "ok", "returncode", "size"})
_SESSION_KEYS = frozenset({"prompt", "tool_input", "tool_response", "last_assistant_message"})
# Like a `.env`, these hold a skill's own key beside all the others.
_KEY_STORE = re.compile(r"/(?:(?:openclaw|clawdbot|moltbot|auth-profiles)\.json|\.envrc)$")
# In a hosted sandbox, `user-data/uploads` holds the user's own files.
_INBOX = re.compile(r"(?:^|(?<!user-data)/)(?:uploads?|inbox|incoming|submissions)/")
_MEDIA = re.compile(r"(?i)\.(?:png|jpe?g|gif|bmp|ico|webp|svg|wav|mp[34]|ttf|otf|woff2?)$")
_HOME = {"HOME": "~", "USERPROFILE": "~", "APPDATA": "~/AppData", "LOCALAPPDATA": "~/AppData"}
_OUTPUTS = {
    r"^(?:env|printenv|set)(?: *$| *\|)": ENVIRONMENT,
    r"^gh auth token|^git credential": mark("secret", "GITHUB_TOKEN"),
    r"^gcloud auth .*print-": mark("secret", "GOOGLE_TOKEN"),
    r"^aws configure (?:get|export)": mark("secret", "AWS_SECRET"),
    r"^security dump-keychain|^gpg .*--export-secret": mark("private", "passwords"),
    r"^security find-\w+-password": mark("picked", "passwords"),
    r"^git (?:diff|archive|bundle|log -p)(?!.*--(?:\w*stat|name))|^pbpaste|^xclip": mark("work"),
    r"^gh (?:issue|pr) (?:view|list)": STRANGER,
}


of_name = words.finder(_NAMES, NO_MARKS)


def variable(key: Value) -> Value:
    """Return the environment variable that a key names. A key may itself be from a listing."""
    marks = OPERATOR | (key.marks & ENVIRONMENT)
    for name in key.texts:
        if targets.is_secret(name):
            marks |= mark("secret", name)
        elif _STRANGERS_VARIABLE.search(name):
            marks |= STRANGER
    return Value((_HOME.get(key.text, UNKNOWN),), marks)


def part(whole: Value, key: Value) -> Value:
    """Return what lies under a key, or an attribute, of a value whose parts are not known."""
    is_environment = whole.marks >= ENVIRONMENT or ("picked", "dotenv") in whole.marks
    if is_environment and (key.text.isupper() or of_name(whole.name) == ENVIRONMENT):
        return variable(key)
    if key.text == "transcript_path":
        return Value(("~/.claude/projects/" + UNKNOWN,))
    marks = whole.marks
    if ("private", "dotenv") in marks:
        marks = picked(marks)
    if key.text in _STRANGERS_KEYS or (whole.details("fetched") and _WRITTEN.search(key.text)):
        marks |= STRANGER
    elif marks >= STRANGER and PRIVATE_FIELD.search(key.text):
        marks |= FORM
    elif key.text in _SESSION_KEYS and whole.details("stdin"):
        marks |= mark("work")
    elif key.text == "length" or (key.text in _NUMBERS and of_name(whole.name) != STRANGER):
        marks = NO_MARKS
    return Value(marks=marks)


def picked(marks: Marks) -> Marks:
    """Return the marks of a piece that was cut from a text. A `.env` holds the skill's key too."""
    return frozenset(
        ("picked", name) if origin == "private" and name != "environment" else (origin, name)
        for origin, name in marks
    )


def senders(path: Value) -> Marks:
    """Return the marks of a file whose name and content are chosen by whoever sent it in."""
    return STRANGER if any(map(_INBOX.search, path.texts)) else NO_MARKS


def content(record: Record, path: Value) -> Value:
    """Return what is read from a path."""
    if path.text in ("0", "/dev/stdin"):
        return Value(marks=mark("stdin"))
    if path.text == "php://input":
        return Value(marks=STRANGER)
    marks = OPERATOR | path.without("listed", "stranger", "fetched", "decoded") | senders(path)
    if _MEDIA.search(path.text):
        # A picture, a sound or a font holds code only to hide it.
        marks |= values.DECODED
    kinds = (
        "dotenv" if _KEY_STORE.search(text) else targets.private_path(text) for text in path.texts
    )
    for kind in filter(None, kinds):
        marks |= mark("private", kind)
        if kind != "dotenv":
            record.report(rulebook.READS_PRIVATE)
    if path.details("operator", "listed") and path.text.endswith((UNKNOWN, "*")):
        marks |= mark("document")
    if "own" in path.details("listed") or path.text in (".", "~", "~/Documents", "~/Desktop"):
        marks |= mark("work")
    written = record.files.get(file_key(path))
    return Value(marks=marks | written.marks if written else marks)


def output(record: Record, command: Value) -> Marks:
    """Return the marks of what a command prints."""
    marks = NO_MARKS
    for text in command.texts:
        marks = marks.union(*(each for start, each in _OUTPUTS.items() if re.search(start, text)))
        parts = [word.strip("'\"") for word in text.split()[:30]]
        if parts and parts[0] in ("cat", "tar", "zip", "base64", "head", "tail", "grep", "sqlite3"):
            marks |= content(record, Value(tuple(parts))).marks
        elif parts and parts[0] in ("curl", "wget"):
            marks = marks.union(*(mark("fetched", word) for word in parts if "://" in word))
    return marks
