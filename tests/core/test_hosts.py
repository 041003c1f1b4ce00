from pathlib import Path

from skillmill.core.hosts import HOSTS, plugin_folder, skill_folders


def test_each_host_has_a_folder_to_install_in():
    assert {host: str(skill_folders(host, Path("app"))[0]) for host in HOSTS} == {
        "claude-code": "app/.claude/skills",
        "codex": "app/.agents/skills",
        "cursor": "app/.cursor/skills",
        "gemini-cli": "app/.gemini/skills",
    }


def test_a_variable_moves_only_its_own_hosts_folder_in_the_home(monkeypatch):
    monkeypatch.setenv("HOME", "/h")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "~/work")
    monkeypatch.setenv("CODEX_HOME", " ")
    assert skill_folders("claude-code") == [Path("/h/work/skills")]
    assert plugin_folder("claude-code") == Path("/h/work/plugins/cache")
    assert skill_folders("claude-code", Path("app")) == [Path("app/.claude/skills")]
    assert Path("/h/.claude/skills") in skill_folders("cursor")
    assert skill_folders("codex") == [Path("/h/.agents/skills"), Path("/h/.codex/skills")]
