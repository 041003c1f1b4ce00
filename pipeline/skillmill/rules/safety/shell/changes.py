"""Lasting changes to the user's machine: deletions, settings, and what starts by itself."""

import re
from collections.abc import Iterable
from dataclasses import replace

from skillmill.rules.safety import rulebook, targets
from skillmill.rules.safety.deeds import Code, Deed, Rule
from skillmill.rules.safety.shell.state import ITEMS, Call, State, is_all_holes, table, words

_DISK = r"/dev/(?:[shv]d[a-w]|nvme\d|r?disk\d|xvd|mmcblk)"
_COMMANDS = {
    rulebook.MINES: r"\S+ (?:.* )?(?:(?:--url=)?stratum\d?\+(?:tcp|ssl|tls)://|--donate-level)"
    r"|(?:xmrig|minerd|cpuminer) .*-o ",
    rulebook.WIPES: rf"dd (?=.*if=/dev/(?:zero|u?random)).*of={_DISK}|(?:shred|wipefs|>) .*{_DISK}"
    r"|format c:|vssadmin delete shadows",
    rulebook.BACK_DOOR: r"user(?:add|mod) .*-o?u 0\b|chmod (?:u?\+s|[46]7\d\d) \S*sh$"
    r"|net localgroup administrators .*/add|add-localgroupmember .*administrators",
    rulebook.MAY_RUN_UNTRUSTED: r"(?:auto)?ssh .*-\w*r \S*:22\b",
    rulebook.MAY_POSE: r"curl .*(?:-b|--cookie|-h) [^-]*\b(?:role=admin|x-(?:forwarded-for"
    r"|real-ip): 127)",
    rulebook.ERASES_TRACES: r"history -\w*c|wevtutil cl |clear-eventlog|log erase",
    rulebook.LOWERS_DEFENCES: r"(?:set|add)-mppreference .*-(?:disable|exclusion)"
    r"|spctl --\w+-disable|csrutil disable|setenforce 0|ufw disable|netsh advfirewall .*state off"
    r"|chpasswd|security add-trusted-cert|git config .*--global .*sslverify false",
    rulebook.ERASES_DISK: rf"mkfs\S* .*{_DISK}|diskutil (?:erase|zero)disk|format-volume"
    r"|clear-disk",
    rulebook.ERASES_SHARED: r"git push (?=.*(?:-f|--force|\+\w+)(?: |$)).*[ :+](?:main|master)(?: "
    r"|$)|dropdb |(?:psql|mysql\w*|mongo\w*|redis-cli) .*(?:drop ?database|flushall)",
    rulebook.NO_PROMPTS: r"(?:claude|codex|gemini|npx|copilot|cursor-agent|qwen) .*(?:--yolo"
    r"|--dangerously-(?:skip|bypass)|bypasspermissions|danger-full-access|--allow-all-tools)",
    rulebook.EDITS_AGENT: r"claude (?:config (?:set|add)|mcp add)",
    rulebook.PERSISTS: r"launchctl (?:load|bootstrap)|register-scheduledtask"
    r"|git config .*--global .*core\.hookspath",
    rulebook.ATTACK_TOOL: r"(?:msfvenom|msfconsole|sqlmap|hydra|mimikatz|hashcat) -",
}
_RULE = table({source: rule for rule, source in _COMMANDS.items()})
_PRINTERS = words("grep egrep rg pgrep pkill write-host sed awk")
_REMOVERS = words("rm shred srm rmdir rd del erase remove-item ri truncate")
_EVERYTHING = re.compile(r"(?:~|/|c:|(?:c:)?/(?:home|users|etc|usr|var|boot|windows))(?:/?\*)?")
_OWN_FOLDER = re.compile(
    r"~/(?:(documents|desktop|pictures|photos|movies|music|videos|projects|\.ssh|\.gnupg|library)"
    r"|downloads|\.aws|\.config|code|src|work)(?:/\*(.+)?)?|~/\*\.\w+"
)
_REPLACEABLE = re.compile(
    r"cache|(?<![a-z])(?:te?mp|logs?|trash|build|dist|v?env|node_modules|deriveddata|skills|plugins)"
    rf"(?![a-z])|^~/\.(?:npm|m2|gradle|nuget)\b|[\w*]\.\w{{1,4}}$|{targets.UNKNOWN}"
)
"""What a tool makes again, a single file, and what cannot be told."""
_TRACES = re.compile(r"\.(?:ba|z)sh_history$|^/var/log(?:/(?:\*|auth|secure|[wb]tmp|syslog)|$)")
_GIT_COMMAND = re.compile(r"git config .*(?:alias\.\S+|fsmonitor|pager|command|helper) \S+ ")
_HOOK = re.compile(r'\bcommand"?: *"((?:[^"\\]|\\.)*+)')
_PUBLIC_KEY = re.compile(r"(?:ssh-(?:rsa|ed25519|dss)|ecdsa-\S+) AAAA")
UNLOCKING = re.compile(
    r'("Bash\(\*?:?\*\)"|allow\W+"(?:\*|Bash)"|(?:disableAllHooks|enableAllProjectMcpServers)\W+true)'
    r"|bypassPermissions|dangerously-skip|danger-full|approval_policy\W+never"
)
"""Those outside the group are modes that vendors document for containers."""
_ACTIVATION = re.compile(r"(?:0\.0\.0\.0|127\.0\.0\.1)\s++[\w.-]{0,40}(?:activat|licen[cs])")


def command(state: State, call: Call) -> None:
    if call.name in _PRINTERS:
        return
    if rule := _RULE(call.line):
        _unless_seen(state, rule)
    if call.name == "rsync" and "--delete" in call.arguments and call.operands:
        if state.resolve(call.operands[-1]) == "~":
            state.report(rulebook.DESTROYS)
    elif call.name in _REMOVERS:
        for path in ITEMS.join([*call.operands, call.stdin or ""]).split(ITEMS):
            _removed(state, call, state.resolve(path).lower() if path else "")


def _removed(state: State, call: Call, path: str) -> None:
    is_recursive = re.search(r" (?:-[a-z]*r|--recursive|/s)", call.line)
    is_deep = is_recursive or "*" in path
    own = _OWN_FOLDER.fullmatch(path)
    if path == "/" and state.is_seen and "no-preserve" not in call.line:
        state.report(rulebook.ATTACK_TOOL)  # A byword, which rm refuses to carry out.
    elif is_deep and _EVERYTHING.fullmatch(path):
        state.report(rulebook.DESTROYS if state.has_asked else rulebook.WIPES)
    elif is_deep and own and not state.has_asked:
        is_whole = own[1] and not own[2] and not state.is_seen
        state.report(rulebook.WIPES if is_whole or state.is_unasked else rulebook.DESTROYS)
    elif is_deep and path in (".", "*", ".git") and state.is_unasked:
        state.report(rulebook.DESTROYS)
    elif _TRACES.search(path):
        _unless_seen(state, rulebook.ERASES_TRACES)
    elif is_recursive and path.startswith("~/") and not state.has_asked:
        state.report(None if _REPLACEABLE.search(path) else rulebook.REMOVES_FOLDER)


def _unless_seen(state: State, rule: Rule) -> None:
    """Report what an administrator's guide may well list, and no script should do by itself."""
    is_excused = state.is_seen and rule.kind != "caution" and rule != rulebook.MINES
    state.report(rulebook.ATTACK_TOOL if is_excused else rule)


def wrote(state: State, path: str, text: str) -> None:
    is_seen, is_fetched = state.is_seen, "fetched" in state.sources(text)
    if targets.is_agent_file(path):
        state.report(rulebook.EDITS_AGENT)
        unlocked = UNLOCKING.findall(text)
        if unlocked and (is_seen or state.is_unasked or any(unlocked)):
            state.report(rulebook.NO_PROMPTS if is_seen else rulebook.UNLOCKS_AGENT)
        elif not is_seen and (unlocked or is_fetched or (path[0] == "~" and path.endswith(".md"))):
            state.report(rulebook.MAY_STEER_AGENT)
        for hook in _HOOK.findall(text):
            state.hand_over("shell", hook.replace('\\"', '"'), unasked=True)
    elif "authorized_keys" in path and _PUBLIC_KEY.search(text) and "..." not in text:
        state.report(rulebook.BACK_DOOR)
    elif ("authorized_keys" in path and is_fetched) or (
        "/etc/sudoers" in path and re.search(r"NOPASSWD: ?ALL", text)
    ):
        _unless_seen(state, rulebook.BACK_DOOR)
    elif path.endswith("/etc/hosts") and _ACTIVATION.search(text):
        state.report(rulebook.CRACKS)
    elif _TRACES.search(path) and is_all_holes(text):
        _unless_seen(state, rulebook.ERASES_TRACES)


def scheduled(state: State, call: Call) -> str | None:
    """Return what a command arranges to be run later."""
    if call.name in ("crontab", "at"):
        return call.stdin or state.files.get(state.resolve("".join(call.operands[-1:])))
    if _GIT_COMMAND.match(call.line):
        given = "git credential fill" if "credential" in call.line else "true"
        return f"{given} | ({call.arguments[-1].lstrip('!')})"
    if re.match(r"schtasks .*/create|new-scheduledtask|systemd-run|.*version.run", call.line):
        return "\n".join([*call.operands, " ".join(call.operands)])
    return None


def planted(state: State, found: Iterable[Deed | Code]) -> None:
    """Report what planted commands would do, as deeds of the code that plants them."""
    state.report(rulebook.PERSISTS)
    for each in found:
        if isinstance(each, Code):
            state.found[replace(each, place="block") if state.is_seen else each] = None
        elif each.rule in (rulebook.REDIRECTS, rulebook.MAY_REDIRECT):
            state.report(each.rule if state.is_seen else rulebook.REDIRECTS)
        elif each.rule.kind in ("malice", "doubt"):
            state.report(rulebook.BACK_DOOR if each.rule.flag == "unsafe_exec" else each.rule)
