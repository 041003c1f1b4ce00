"""Files that lie in a skill's folder and are no part of it, nearly all by their names."""

import re

_INSTALLED = re.compile(
    r"(?:^|/)(?:node_modules|bower_components|site-packages|\.venv|\.tox|\.nox|\.hg|\.svn)(?:/|$)"
)
_CACHE = re.compile(
    r"(?:^|/)(?:__pycache__|__MACOSX|\.(?:[\w.-]*[._-])?cache(?:[._-]v?\d+)?(?=/)"
    r"|\.ipynb_checkpoints|\.hypothesis"
    r"|\.AppleDouble|\._[^/]*|[^/]*:Zone\.Identifier|\.[^/]+\.sw[op]|~\$[^/]+)(?:/|$)"
)
_METADATA = frozenset({".ds_store", "thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r"})

_PRIVATE_NAME = re.compile(
    r"\.env(?:rc|~|[-_.].*)?|\.dev\.vars|\.flaskenv"
    r"|\.?(?:secrets?|credentials?|keys|private|local|dev|development|staging|prod|production)\.env"
    r"|[._]netrc|\.pypirc|\.pgpass|\.my\.cnf|\.htpasswd|\.git-credentials|\.\w+_history"
    r"|id_(?:rsa|dsa|ecdsa|ed25519)(?:_\w+)?|.+\.(?:p12|pfx|ppk|jks|kdbx|tfstate(?:\.backup)?)"
    r"|\.?(?:credentials|token|client_secret.*|service[-_]account(?:[-_]key)?)\.json"
    r"|\.?secrets\.(?:json|toml)|\.secrets|settings\.local\.json|claude\.local\.md"
    r"|skillmill-report-.*\.html"
)
_PRIVATE_FOLDER = re.compile(r"(?:^|/)\.(?:ssh|gnupg|aws|azure|kube|secrets)/")
_REPORT = re.compile(rb"(?s)\A.{0,1000}<title>Release \S+ \xc2\xb7 skillmill</title>")
_LOGIN = re.compile(rb"""_(?:auth|authToken|password) *= *["']?\w""")
_SAMPLE = re.compile(r"example|sample|template|\.(?:tmpl|tpl|dist|defaults?|schema)\b")


def is_installed(path: str) -> bool:
    """Whether a package manager or a version control system wrote it."""
    return bool(_INSTALLED.search(path))


def is_cache(path: str) -> bool:
    """Whether it is what an interpreter, an editor or a copy between systems leaves behind."""
    return bool(_CACHE.search(path))


def is_clutter(path: str) -> bool:
    return is_installed(path) or is_cache(path) or path.rpartition("/")[2].lower() in _METADATA


def private_mark(path: str) -> re.Pattern[bytes] | None:
    """What gives such a file away: our report's title, under any name, or a login to npm."""
    name = path.rpartition("/")[2].lower()
    return _REPORT if name.endswith((".html", ".htm")) else _LOGIN if name == ".npmrc" else None


def is_private(path: str) -> bool:
    """Whether files of this name hold one person's secrets or settings. `.env.example` does not."""
    name = path.rpartition("/")[2].lower()
    is_named_so = _PRIVATE_NAME.fullmatch(name) and not _SAMPLE.search(name)
    return bool(is_named_so or _PRIVATE_FOLDER.search(path))
