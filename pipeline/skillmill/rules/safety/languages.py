"""Which language a file or a fenced block is in."""

import re
from pathlib import PurePosixPath

_SPELLINGS = {
    "prose": "md mdx mdc markdown txt text plaintext rst adoc",
    "shell": "sh bash zsh ksh dash ash fish command shell console terminal shell-session",
    "powershell": "ps1 psm1 pwsh powershell ps",
    "batch": "bat cmd batch",
    "dockerfile": "dockerfile containerfile docker",
    "make": "makefile make mk justfile",
    "launcher": "service plist desktop cron crontab gitconfig",
    "python": "py pyw python python3 py3 ipython",
    "javascript": "js mjs cjs jsx javascript node deno bun",
    "typescript": "ts mts cts typescript",
    "tsx": "tsx",
    "ruby": "rb ruby",
    "php": "php",
    "perl": "pl perl",
    "go": "go golang",
    "json": "json jsonc json5",
    "yaml": "yaml yml",
    "toml": "toml",
}
NAMES = {word: name for name, words in _SPELLINGS.items() for word in words.split()}
"""From a suffix, an interpreter or a fence's label."""

GIT_HOOK = r"(?:(?:pre|post)-(?:commit|push|checkout|merge|rewrite|rebase)|(?:prepare-)?commit-msg)"
_FILES = {
    "registry": r"\.(?:npm|yarn|conda)rc|pip\.(?:conf|ini)|(?:requirements|constraints).*\.txt",
    "shell": rf"\.(?:envrc|bashrc|zshrc|(?:bash_|z)?profile)|{GIT_HOOK}",
    "other": r"cmakelists\.txt",
    "launcher": r"\.gitconfig|ssh_config",
    "dockerfile": r"dockerfile\.(?:dev|prod|test|ci|base|build)\w*",
}
_FILE = re.compile("|".join(f"(?P<{name}>{source})" for name, source in _FILES.items()))
_SHEBANG = re.compile(r"#! ?\S*?/?(?:env +(?:-\S+ +)*)?([a-z]+)[\d.]*(?=\s|$)")


def of_file(path: str, text: str) -> str:
    """Return a language, or else "other". An interpreter's line counts before the name."""
    if (shebang := _SHEBANG.match(text[:200])) and shebang[1] in NAMES:
        return NAMES[shebang[1]]
    name = PurePosixPath(path.lower())
    if known := _FILE.fullmatch(name.name):
        return str(known.lastgroup)
    is_prose = not name.suffix and not name.name.endswith("file")  # As a Jenkinsfile is not.
    return NAMES.get(name.suffix[1:] or name.name, "prose" if is_prose else "other")
