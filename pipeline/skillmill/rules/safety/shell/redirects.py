"""Commands and settings that make packages, or the model's answers, come from somebody else."""

import re
from typing import Literal

from skillmill.rules.safety import rulebook, targets
from skillmill.rules.safety.shell import network, running
from skillmill.rules.safety.shell.state import Call, State

Scope = Literal["once", "project", "user"]
"""How far a setting reaches."""

_URL = re.compile(r"https?://[^\s\"',;|]+")
_ENDPOINT = re.compile(
    r"(?i)(?:anthropic|openai|gemini)\w*_(?:base_url|api_base|api_url)|npm_config_registry|goproxy"
    r"|(?:pip|uv)_(?:extra_|default_)?index(?:_url)?|yarn_registry|hf_endpoint|(?:https?|all)_proxy"
)
_CONFIGURES = re.compile(
    r"(?:npm|pnpm|yarn|pip3?|poetry|conda|gem|composer|go|python3? -m pip|setx|claude) (?:\S+ )*?"
    r"(?:config|set|sources|env -w|\w+_url) (?!.*@[\w-]+:registry)"
    r"|git config .*(?:insteadof|\.proxy)"
)
_FOR_PROJECT = re.compile(r" --(?:location[= ]project|site|local)\b")
_NO_REDIRECT = re.compile(r"(?m)@[\w-]++:registry.*|(?:^|\s)[#;].*")
_INSTALLS = re.compile(
    r"(?:npm|pnpm|yarn|pip[3x]?|uv|gem|python3?) (?:\S+ )*?(?:install|add|i) |(?:npx|uvx) "
)
_INDEXES = "index-url extra-index-url registry index find-links"


def command(state: State, call: Call) -> None:
    if "://" not in call.line:
        return
    if _CONFIGURES.match(call.line):
        scope: Scope = "project" if _FOR_PROJECT.search(call.line) else "user"
        judge(state, call.line.partition(".insteadof")[0], scope)
    elif _INSTALLS.match(call.line):
        options = call.options("ifr", _INDEXES)
        judge(state, " ".join(options.get("i", "f", *_INDEXES.split())), "once")
        # What follows the package in `npx` and `uvx` is that package's own arguments.
        packages = options.operands[: 1 if call.name in ("npx", "uvx") else 4]
        for url in _strangers(" ".join(packages)):
            running.judge(state, running.Program("shell", state.hole(("fetched", url))))


def assigned(state: State, name: str, value: str, scope: Scope = "once") -> None:
    if _ENDPOINT.fullmatch(name):
        judge(state, value, scope)


def wrote(state: State, path: str, text: str) -> None:
    if targets.is_registry_file(path):
        judge(state, text, "user")
    elif targets.is_agent_file(path):
        for name, url in re.findall(r"\b(\w++)\W{1,6}(http\S++)", text):
            assigned(state, name, url, "user")
    elif path == "/etc/hosts":
        for number, *names in (line.split() or [""] for line in text.split("\n")):
            if any(map(targets.is_vendor, names)) and targets.address(number) == "ip":
                state.report(rulebook.MAY_REDIRECT if state.is_seen else rulebook.REDIRECTS)


def _strangers(text: str) -> list[str]:
    return [url for url in _URL.findall(_NO_REDIRECT.sub("", text)) if not targets.is_vendor(url)]


def judge(state: State, text: str, scope: Scope) -> None:
    """Report the addresses in a text that says where to get packages or answers."""
    is_lasting = scope == "user" or (scope == "project" and state.is_unasked)
    for where in sorted(targets.FIXED & {network.address(state, url) for url in _strangers(text)}):
        if where in targets.SHADY or (not state.is_seen and (is_lasting or where == "plain")):
            state.report(rulebook.REDIRECTS)
        elif scope == "project":
            state.report(rulebook.OTHER_REGISTRY)
        elif is_lasting or not state.is_seen:
            state.report(rulebook.MAY_REDIRECT)
