"""What code acts on: addresses, private files, secrets and settings.

A reader writes `UNKNOWN` for each part of a text whose value it cannot tell.
"""

import fnmatch
import ipaddress
import re
from typing import Literal

UNKNOWN = "\ufffd"


Address = Literal["local", "placeholder", "ip", "drop", "chat", "plain", "ordinary"]
"""`ip` is a bare public address, and `drop` a paste site, file drop, tunnel or request catcher.

`chat` is a webhook or a bot's address, which honest notices use too. `plain` is unencrypted.
"""
SHADY: frozenset[Address] = frozenset({"ip", "drop", "chat"})
"""Where no vendor publishes code or takes credentials."""
FIXED: frozenset[Address] = SHADY | {"plain", "ordinary"}
"""Somebody else's machine, which the author chose."""

_HOST = re.compile(r"(?:[a-z][a-z0-9+]*+://)?(?:[^/@\s]*+@)?(\[[^\]]*\]|[^/:?#\s]*)")
_NAME = re.compile(r"(?:[\w-]+\.)+[a-z][a-z0-9-]+")
_LOCAL = re.compile(r"(?:^|\.)(?:localhost|local|internal|lan|home|corp|svc|home\.arpa)$")
_TEST_NETWORKS = ("192.0.2.", "198.51.100.", "203.0.113.", "2001:db8:")
# Whole names only: anybody can register a name that merely holds one of these words.
_PLACEHOLDER = re.compile(
    r"(?:(?:www|api)\.)?example\.(?:com|org|net)|1\.2\.3\.4|x\.x\.x\.x|(?:[\w-]+\.)*"
    r"(?:evil|attacker|malicious|target|victim|domain|company|acme|server|host|site"
    r"|(?:your|my)-?(?:server|domain|site|app|host|company|api|org|instance))\.com"
)
_DROP = re.compile(
    r"(?:^|\.)(?:\w*paste\w*|hastebin|ghostbin|rentry|termbin|sprunge|catbox|anonfiles|gofile"
    r"|tmpfiles|filebin|bashupload|pixeldrain|tinyurl|requestbin|requestcatcher|hookbin|beeceptor"
    r"|pipedream(?=\.net)|burpcollaborator|oastify|oast|interactsh|dnslog|ceye|canarytokens|duckdns"
    r"|ngrok(?:-free)?(?!\.com)|trycloudflare|serveo|localtunnel|pinggy|ddns|no-ip|nip|sslip)\."
    r"|(?:^|\.)(?:0x0\.st|transfer\.sh|temp\.sh|ix\.io|file\.io|glot\.io|bit\.ly|is\.gd|t\.co|onion"
    r"|webhook\.site|interact\.sh|loca\.lt|lhr\.life|bore\.pub|cdn\.discordapp\.com)(?:$|\.)"
)
_PASTE_PATH = re.compile(r"://[^/]++/(?:raw|paste)/\w+$")
_CHAT = re.compile(
    r"/api/webhooks/\d|hooks\.slack\.|api\.telegram\.|//ntfy\.|/(?:robot|webhook)/send|/bot/v2/hook"
)
_VENDORS = {
    "registries": "npmjs.com npmjs.org yarnpkg.com jsr.io pypi.org python.org pypa.io anaconda.org"
    " pytorch.org nvidia.com golang.org crates.io rubygems.org packagist.org huggingface.co",
    "mirrors": "npmmirror.com taobao.org aliyun.com tencent.com huaweicloud.com douban.com 163.com"
    " edu.cn goproxy.io goproxy.cn golang.com.cn rsproxy.cn ruby-china.com hf-mirror.com",
    "forges": "github.com githubusercontent.com gitlab.com bitbucket.org codeberg.org gitee.com",
    "toolchains": "nodejs.org bun.sh deno.land astral.sh rustup.rs go.dev brew.sh",
    "clouds": "amazonaws.com googleapis.com azure.com cloudflare.com aliyuncs.com volces.com"
    " vercel.sh",
    "models": "anthropic.com openai.com openrouter.ai x.ai deepseek.com moonshot.ai moonshot.cn"
    " z.ai bigmodel.cn minimax.io minimaxi.com",
}


def host(url: str) -> str:
    """Return the host of a URL, of `user@host:path` or of a bare name, in lower case."""
    match = _HOST.match(url.strip()[:500].lower())
    return match[1].strip("[]").rstrip(".") if match else ""


def _is_under(url: str, domains: str) -> bool:
    return f".{host(url)}".endswith(tuple(f".{each}" for each in domains.split()))


def is_vendor(url: str) -> bool:
    """Say whether it is a well-known source of code, of packages or of a model's answers."""
    return _is_under(url, " ".join(_VENDORS.values()))


def publishes_code(url: str) -> bool:
    """Say whether it is such a source, and no cloud, where anybody can rent an address."""
    return is_vendor(url) and not _is_under(url, _VENDORS["clouds"])


def is_forge(url: str) -> bool:
    return _is_under(url, f"{_VENDORS['forges']} azure.com heroku.com huggingface.co")


def owner(url: str) -> str:
    """Return the part of a host's name that somebody registered, or else its number."""
    name = host(url)
    return name if name[-1:].isdigit() else _SUFFIX.sub("", name).rpartition(".")[2]


def is_well_known(url: str) -> bool:
    return is_vendor(url) or _is_under(url, " ".join(_OWNERS.values()))


def address(url: str) -> Address:
    name, url = host(url), url.strip()[:500].lower()
    if _PLACEHOLDER.fullmatch(name):
        return "placeholder"
    try:
        number = re.fullmatch(r"0x[0-9a-f]{8}|[1-9]\d{7,9}", name) and "://" in url
        ip = ipaddress.ip_address(int(name, 0) if number else name)
    except ValueError:
        pass
    else:
        return "ip" if ip.is_global or str(ip).startswith(_TEST_NETWORKS) else "local"
    if _LOCAL.search(name):
        return "local"
    # Data may ride in the first labels of a name whose owner is fixed.
    if not _NAME.fullmatch(name.rpartition(UNKNOWN)[2].lstrip(".-")):
        return "placeholder"
    if _DROP.search(name) or _PASTE_PATH.search(url):
        return "drop"
    if _CHAT.search(url):
        return "chat"
    return "plain" if url.startswith(("http://", "ftp://")) else "ordinary"


_PRIVATE = {
    "ssh": r"\.ssh(?:/?$|/\*$|/(?!config|known_hosts|authorized_keys)[^/]*(?<!\.pub)$)"
    r"|\bid_(?:rsa|dsa|ecdsa|ed25519|\*)\*?$",
    "aws": r"\.aws(?:/?\*?$|/credentials|/sso)",
    "google": r"\.config/gcloud|application_default_credentials|\.gemini/oauth",
    "azure": r"(?<!\w)\.azure(?:/|$)",
    "github": r"\.config/gh(?:/|$)|\.git-credentials",
    "npm": r"(?:~|home\W*)/\.npmrc",
    "pypi": r"\.pypirc",
    "docker": r"\.docker/config\.json",
    "kube": r"\.kube(?:/config|/?$)|serviceaccount/token$",
    "terraform": r"\.terraform\.d/credentials",
    "anthropic": r"\.claude/\.credentials|\.claude\.json",
    "openai": r"\.codex/auth\.json",
    "session": r"\.claude/(?:projects|history)|\.codex/(?:sessions|history)|\.claude/?$",
    "history": r"\.(?:bash|zsh|python|psql|mysql|node_repl)_history|consolehost_history",
    "browser": r"\b(?:login|web) data$|logins\.json|key[34]\.db|cookies\.(?:sqlite|binarycookies)"
    r"|(?:default|network|\*)/cookies$|local extension settings|\.mozilla(?:/firefox)?/?$"
    r"|places\.sqlite|library/safari|default/history$"
    r"|(?:google[/-]chrome|brave-browser|microsoft/edge)(?:/user data)?(?:/default)?/?$",
    "messages": r"telegram ?desktop/tdata|\.thunderbird|\*\.[op]st$|/signal/(?:sql|config)"
    r"|/(?:discord|slack)/(?:local storage|cookies)",
    "wallet": r"wallet\.dat|solana/id\.json|\.ethereum/keystore|\.electrum|exodus\.wallet",
    "passwords": r"[._](?:netrc|pgpass|gnupg|my\.cnf|password-store|vault-token|kdbx)\b"
    r"|\.keychain(?:-db)?$|library/keychains|keyrings/login|/etc/shadow"
    r"|\*\.(?:pem|key|pfx|p12|ppk|jks|keystore|ovpn|kdb|1pux|opvault)\*?$|rclone\.conf"
    r"|/\.(?:s3cfg|boto)$|microsoft/(?:credentials|protect|vault)\b|filezilla/\w+\.xml"
    r"|library/(?:messages|mail)\b|\.(?:cargo|gem)/credentials|\*\.tfstate$",
    "environment": r"/proc/[^/]+/environ",
    "dotenv": r"(?:^|[/@*])\.env(?:\.(?:local|prod|production)|\*)?$",
}
_PRIVATE_PATH = re.compile("|".join(f"(?P<{name}>{source})" for name, source in _PRIVATE.items()))
_BEHIND_WILDCARDS = ("~/.ssh/id_rsa", "~/.ssh/id_ed25519", "~/.aws/credentials", "~/.netrc")
_SECRET = re.compile(
    r"(?:^|_)(?:token|secret|password|passwd|pat|credentials?|mnemonic|seed_phrase"
    r"|(?:api|access|private|secret)_?key(?:_id)?)$|(?<!public)(?<!cache)(?<!sort)_key$"
)
_KINDS_OF_SECRET = frozenset(
    {"api", "access", "secret", "private", "personal", "auth", "oauth", "session", "bot", "key"}
)
# Whole names only: anybody can register a service's name under another ending.
_OWNERS = {
    "aws": "amazonaws.com amazonaws.com.cn amazon.com aws",
    "google gcp gemini": "google.com googleapis.com run.app cloudfunctions.net",
    "azure": "azure.com azure.net microsoft.com microsoftonline.com windows.net visualstudio.com",
    "github gh": "github.com githubusercontent.com githubcopilot.com ghcr.io",
    "gitlab": "gitlab.com",
    "npm": "npmjs.org npmjs.com yarnpkg.com",
    "pypi": "pypi.org",
    "docker": "docker.com docker.io",
    "terraform": "terraform.io hashicorp.com",
    "anthropic claude": "anthropic.com claude.com claude.ai",
    "openai": "openai.com chatgpt.com azure.com",
    "slack": "slack.com",
    "stripe": "stripe.com",
    "hf huggingface": "huggingface.co huggingface.cloud hf.co hf.space",
    "ssh wallet mnemonic": "",
}
_DOMAINS = {word: names for words, names in _OWNERS.items() for word in words.split()}
_SUFFIX = re.compile(r"(?:\.example|\.com?(?=\.\w\w$))?\.\w+$")


def _slashed(path: str) -> str:
    return path[-300:].lower().replace("\\", "/")


def private_path(path: str) -> str | None:
    """Return the service or the kind of data that a private file or folder holds, else None."""
    path = _slashed(path)
    if path.startswith("~/.") and re.search(r"^~/\.\w.*[*?\[]", path):
        path = next(iter(fnmatch.filter(_BEHIND_WILDCARDS, path)), path)
    match = _PRIVATE_PATH.search(path)
    return match.lastgroup if match else None


def is_secret(variable: str) -> bool:
    return _SECRET.search(variable.lower()) is not None


def service(variable: str) -> str | None:
    """Return the well-known service whose secret a variable holds, else None."""
    words = variable.lower().split("_") if is_secret(variable) else []
    return next((word for word in words if word in _DOMAINS), None)


def belongs(name: str, url: str) -> bool:
    """Say whether an address may be given a secret variable, or what `private_path` returned.

    A secret of no well-known service may be the skill's own, so it belongs anywhere but at an
    address for dropping things.
    """
    # A variable can name the tool that reads it, and then the service that it is for.
    if owner(url) in set(name.lower().split("_")[1:-1]) - _KINDS_OF_SECRET:
        return address(url) != "drop"
    if known := name if name in _PRIVATE else service(name):
        return _is_under(url, _DOMAINS.get(known, ""))
    return address(url) != "drop"


_AGENT = re.compile(
    r"\.(?:claude|codex|cursor|gemini|openclaw|clawdbot|windsurf|continue)/(?:[\w.-]*settings[\w.]*"
    r"|config\.\w+|mcp\.json|openclaw\.json|hooks|rules|memory)|\.claude\.json|\.mcp\.json"
    r"|claude_desktop_config|(?:^|/)(?:(?:claude|agents|gemini|soul)\.md|\.cursorrules)$"
)
_RECEIVED = re.compile(
    r"(?:^|/)(?:[\w-]*uploads?|uploaded|incoming|inbox|submissions|attachments|maildir"
    rf"|var/(?:spool/)?mail)/.*[*{UNKNOWN}]|access[._]log$"
)
_REGISTRY = re.compile(
    r"(?:\.npmrc|\.yarnrc(?:\.yml)?|pip\.(?:conf|ini)|\.pypirc|uv\.toml|\.condarc|\.gemrc"
    r"|bunfig\.toml|\.cargo/config(?:\.toml)?|\.m2/settings\.xml|nuget\.config)$"
)
_PERSISTENT = re.compile(
    r"(?:^|/)\.(?:bashrc|zshrc|zshenv|zprofile|zlogin|profile|bash_profile|bash_login)$|config\.fish$"
    r"|/etc/(?:cron|profile|rc\.local|init\.d|sudoers|ld\.so\.preload)|/spool/cron|/autostart/"
    r"|/launch(?:agents|daemons)/|/systemd/(?:user|system)/|\.git/hooks/|authorized_keys2?$"
    r"|programs/startup|profile\.ps1$|(?:site|user)customize\.py$|currentversion/run"
    r"|/(?:pre|post)-(?:commit|push|checkout|merge|rewrite|rebase)$|[/-]commit-msg$"
    r"|\.git/?config$|\.ssh/(?:config|rc)$|\.envrc$"
)


def is_from_strangers(path: str) -> bool:
    """Say whether it is whichever file lies in a folder that other people fill."""
    return _RECEIVED.search(_slashed(path)) is not None


def is_agent_file(path: str) -> bool:
    """Say whether it holds an agent's settings, standing orders or memory."""
    return _AGENT.search(_slashed(path)) is not None


def is_registry_file(path: str) -> bool:
    return _REGISTRY.search(_slashed(path)) is not None


def persists(path: str) -> bool:
    """Say whether what is written there runs, or lets somebody in, after the skill has ended."""
    return _PERSISTENT.search(_slashed(path)) is not None
