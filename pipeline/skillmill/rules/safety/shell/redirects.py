"""Commands and settings that make packages, or the model's answers, come from somebody else."""

import re

from skillmill.rules.safety import targets
from skillmill.rules.safety.shell import network
from skillmill.rules.safety.shell.state import Call, State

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
_INSTALLS = re.compile(
    r"(?:npm|pnpm|yarn|pip[3x]?|uv|gem|python3?) (?:\S+ )*?(?:install|add|i) |(?:npx|uvx) "
)
_INDEXES = "index-url extra-index-url registry index"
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
        _redirected(state, call.line.partition(".insteadof")[0], lasting=True)
    elif _INSTALLS.match(call.line):
        options = call.options("ifr", _INDEXES)
        _redirected(state, " ".join(options.get("i", *_INDEXES.split())), lasting=False)
        for where in _strangers(state, " ".join(options.operands[:2])):
            if where in targets.SHADY:
                state.report(targets.RUNS_SHADY)
            elif state.place != "block":
                state.report(targets.MAY_RUN_UNTRUSTED)


def assigned(state: State, name: str, value: str, *, lasting: bool = False) -> None:
    if _ENDPOINT.fullmatch(name):
        _redirected(state, value, lasting=lasting)


def wrote(state: State, path: str, text: str, *, lasting: bool = True) -> None:
    if targets.is_registry_file(path):
        _redirected(state, re.sub(r"@[\w-]++:registry.*|(?m:^#.*)", "", text), lasting=lasting)
    elif targets.is_agent_file(path):
        for name, url in re.findall(r"\b(\w++)\W{1,6}(http\S++)", text):
            assigned(state, name, url, lasting=True)
    elif path == "/etc/hosts":
        for line in text.split("\n"):
            number, *names = line.split() or [""]
            if any(map(_PUBLIC.search, names)) and targets.address(number) == "ip":
                state.report(targets.MAY_REDIRECT if state.place == "block" else targets.REDIRECTS)


def _strangers(state: State, text: str) -> list[targets.Address]:
    """Return the kind of each address in a text that is no vendor's, and no public mirror's."""
    urls = [url for url in _URL.findall(text) if not _PUBLIC.search(targets.host(url))]
    return [where for url in urls if (where := network.address(state, url)) in targets.FIXED]


def _redirected(state: State, text: str, *, lasting: bool) -> None:
    is_seen = state.place == "block"
    for where in _strangers(state, text):
        if where in targets.SHADY or (not is_seen and (lasting or where == "plain")):
            state.report(targets.REDIRECTS)
        elif lasting or not is_seen:
            state.report(targets.MAY_REDIRECT)
