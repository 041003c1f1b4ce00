"""Where the programs that run agents look for skills, in a home and in a project."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Host:
    reads: tuple[str, ...]
    """The folders whose `skills` it loads. Skills are installed in the first."""
    plugins: str
    """Where it keeps the plugins or extensions of a home, which may hold skills too."""


HOSTS = {
    "claude-code": Host((".claude",), ".claude/plugins/cache"),
    "codex": Host((".agents", ".codex"), ".codex/plugins/cache"),
    "cursor": Host((".cursor", ".agents", ".claude", ".codex"), ".cursor/plugins"),
    "gemini-cli": Host((".gemini", ".agents"), ".gemini/extensions"),
}
"""By the names that the `skills` installer gives them."""

DISCOVERY_0_2 = "https://schemas.agentskills.io/discovery/0.2.0/schema.json"
"""The `$schema` of the well-known index in which installers find a site's skills."""

_MOVED_BY = {("claude-code", ".claude"): "CLAUDE_CONFIG_DIR", ("codex", ".codex"): "CODEX_HOME"}


def skill_folders(host: str, project: Path | None = None) -> list[Path]:
    """Where a host loads skills from, in a project or else in the home. Install in the first."""
    folders = (project / name if project else _at_home(host, name) for name in HOSTS[host].reads)
    return [folder / "skills" for folder in folders]


def plugin_folder(host: str) -> Path:
    top, _, rest = HOSTS[host].plugins.partition("/")
    return _at_home(host, top) / rest


def _at_home(host: str, name: str) -> Path:
    moved = os.environ.get(_MOVED_BY.get((host, name), ""), "").strip()
    return Path(moved).expanduser() if moved else Path.home() / name
