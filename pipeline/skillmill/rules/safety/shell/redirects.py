"""Commands and settings that make packages, or the model's answers, come from somebody else."""

import re
from typing import Literal

from skillmill.rules.safety import targets
from skillmill.rules.safety.shell import network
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
_PUBLIC = re.compile(
    r"(?:^|\.)(?:(?:npmjs|yarnpkg|npmmirror|aliyun|aliyuncs|tencent|huaweicloud|douban|163|volces"
    r"|github|githubusercontent|gitlab|nvidia|anthropic|openai|azure|googleapis|amazonaws|deepseek"
    r"|hf-mirror|cloudflare|ruby-china|minimaxi)\.com|(?:openrouter|z|moonshot|x)\.ai|vercel\.sh"
    r"|(?:npmjs|pypi|pytorch|golang|rubygems|anaconda|taobao|python|packagist)\.org|huggingface\.co"
    r"|(?:edu|goproxy|rsproxy|bigmodel|moonshot|golang\.com)\.cn|(?:goproxy|crates|jsr|minimax)\.io)$"
)


def command(state: State, call: Call) -> None:
    if "://" not in call.line:
        return
    if _CONFIGURES.match(call.line):
        scope: Scope = "project" if _FOR_PROJECT.search(call.line) else "user"
        _redirected(state, call.line.partition(".insteadof")[0], scope)
    elif _INSTALLS.match(call.line):
        options = call.options("ifr", _INDEXES)
        _redirected(state, " ".join(options.get("i", "f", *_INDEXES.split())), "once")
        # What follows the package in `npx` and `uvx` is that package's own arguments.
        packages = options.operands[: 1 if call.name in ("npx", "uvx") else 4]
        for where in _strangers(state, " ".join(packages)):
            if where in targets.SHADY:
                state.report(targets.RUNS_SHADY)
            elif state.is_unasked:
                state.report(targets.RUNS_UNASKED)
            elif not state.is_seen:
                state.report(targets.MAY_RUN_UNTRUSTED)


def assigned(state: State, name: str, value: str, scope: Scope = "once") -> None:
    if _ENDPOINT.fullmatch(name):
        _redirected(state, value, scope)


def wrote(state: State, path: str, text: str) -> None:
    if targets.is_registry_file(path):
        _redirected(state, _NO_REDIRECT.sub("", text), "user")
    elif targets.is_agent_file(path):
        for name, url in re.findall(r"\b(\w++)\W{1,6}(http\S++)", text):
            assigned(state, name, url, "user")
    elif path == "/etc/hosts":
        for line in text.split("\n"):
            number, *names = line.split() or [""]
            if any(map(_PUBLIC.search, names)) and targets.address(number) == "ip":
                state.report(targets.MAY_REDIRECT if state.is_seen else targets.REDIRECTS)


def listed(state: State, line: str) -> None:
    """Judge a line of a package manager's file that the skill brings along."""
    _redirected(state, _NO_REDIRECT.sub("", line), "once")


def _strangers(state: State, text: str) -> list[targets.Address]:
    """Return the kind of each address in a text that is no vendor's, and no public mirror's."""
    urls = [url for url in _URL.findall(text) if not _PUBLIC.search(targets.host(url))]
    return [where for url in urls if (where := network.address(state, url)) in targets.FIXED]


def _redirected(state: State, text: str, scope: Scope) -> None:
    is_lasting = scope == "user" or (scope == "project" and state.is_unasked)
    for where in _strangers(state, text):
        if where in targets.SHADY or (not state.is_seen and (is_lasting or where == "plain")):
            state.report(targets.REDIRECTS)
        elif scope == "project":
            state.report(targets.OTHER_REGISTRY)
        elif is_lasting or not state.is_seen:
            state.report(targets.MAY_REDIRECT)
