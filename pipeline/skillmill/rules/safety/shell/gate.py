"""A cheap test of whether shell code could do anything that the rules know."""

from skillmill.rules.safety.patterns import Pattern, PatternSet, encode

_SIGNS = {
    "network": r"\b(?:curl|wget|iwr|irm|invoke-(?:web|rest)\w+|nc|ncat|netcat|socat|telnet|s_client"
    r"|dig|nslookup|scp|rsync|rclone|mailx?|sendmail|mutt|gist|bitsadmin|certutil|aria2c|xh)\s"
    r"|\.(?:download|upload|postas)|bitstransfer|(?:s3|gs|oss)://|\b(?:host|ping) .*\$|\| ?ssh "
    r"|\bhttps? (?:post|put)|gh (?:issue|pr|api) |send-mail|resolve-dns",
    "data": r"\.(?:env|netrc|pgpass)\b|\b(?:env|printenv|set|history|export(?: -p)?) ?[|>)`]|env:"
    r"|(?:aws|github|gh|gitlab|npm|openai|anthropic|claude|stripe|slack|hf|azure|google|gemini|gcp"
    r"|pypi|docker|ssh|wallet)_\w*(?:key|token|secret|password|pat\b)|mnemonic|auth token|/environ"
    r"|\b(?:tar|zip|whoami|hostname|git (?:diff|log|archive|bundle)|home|dig|nslookup|rsync|scp)\b"
    r"|security (?:find|dump)|--raw|credential|secret-key|get secret|~|userprofile|appdata|\*\."
    r"|base(?:64|32)|pbpaste|clipboard|access-token|\$\{!|/etc/shadow|environ\)|process\.env\)|psreadline"
    r"|(?:_(?:key|token|secret|password)\b.*){3}",
    "runner": r"\|\s*(?:\S*/|sudo (?:-\S+ )*|env |xargs .*|\w+=\S+ )*(?:[a-z]{0,2}sh\b|powershell"
    r"|\$\{?shell|(?:python[\d.]*|node|perl|ruby|php)(?: -)?(?:\s*$|\s*[\n;&|)>]| - ))|<\(|chmod"
    r"|\b(?:eval|iex)\b|invoke-expr|sh -\w*c|\.(?:sh|ps1|exe|bat|py|js|msi)\b|\s\./|scriptblock"
    r"|-[ce] \$|/tmp/\.|(?:^|[\n;&] *)(?:\$\(|(?:ba)?sh |source |\. |python3? \$|nohup )",
    "decoder": r"base(?:64|32) +-+d|xxd .*-p?r|\brev\b|n-za-m|openssl .* -d|frombase64|-decode"
    r"|(?:x[67]\w){3}|(?:1[4-7]\d){3}",
    "write": r">|\b(?:tee|cp|mv|sed|ln|install|curl|wget)\b|-content|out-file|copy-item",
    "setting": r"\.(?:claude|codex|cursor|gemini|openclaw|clawdbot|windsurf|continue)/[\w.-]*"
    r"(?:settings|config|mcp|hooks|rules|memory)|(?:claude|agents|gemini|soul)\.md|\.mcp\.json"
    r"|\.claude\.json|\.\w+rc\b|pip\.(?:conf|ini)|uv\.toml|\.cargo/|[._$]z?(?:bash_)?profile|/etc/"
    r"|/launch(?:ag|dae)|systemd/|autostart|\.git/hooks|authorized_keys|programs.?startup|zshenv"
    r"|config\.fish|customize\.py|/(?:pre|post)-",
    "grave": r"/dev/(?:tcp|udp)|\b(?:nc|ncat|netcat) .*-\w*[ec] |(?:exec|system):\S*sh|sh -i"
    r"|xmrig|donate-level|stratum|\.ssh\b|id_(?:rsa|ed25519|ecdsa)|\.aws/|sh_history|login data"
    r"|\b(?:rm|shred|rd|rmdir|del|remove-item) .*(?:~|home|userprofile|/var/log| /\*?(?:\s|$)|c:"
    r"| /(?:etc|usr|var|boot|users)\b)|/dev/(?:[shv]d|nvme|r?disk)|(?:powershell|pwsh).* -e"
    r"|webhook\.site|ngrok|pastebin|pipedream|requestbin|mshta|vssadmin|tcpclient",
    "other": r"crontab|schtasks|scheduledtask|launchctl|currentversion|history -c|histfile|wevtutil"
    r"|--dangerously|--yolo|bypasspermissions|danger-full|mppreference|spctl|csrutil|setenforce"
    r"|ufw disable|user(?:add|mod) .*u 0|chmod (?:u?\+s|[46]7)|localgroup|insteadof|hookspath"
    r"|(?:registry|index|proxy|_base|_base_url|endpoint|channels|sources)[\w-]*[ =]+https?://"
    r"|(?:install|add|npx|uvx| -i) .*http://|git push .*(?:://|--mirror|--all)|git remote add"
    r"|\b(?:msfvenom|msfconsole|sqlmap|hydra|mimikatz|hashcat) -|\$\{?\w+\}?\$\{?\w+\}? "
    r"|\beval .*\$[\w{]|invoke-expr|sh -c .*\$[\w{]|claude (?:config|mcp add)|:22\b",
    "home": r"(?:~|home\}?|userprofile%?)(?:[\s;]|/?(?:documents|desktop|pictures|projects|\$|\{))",
    "remover": r"\b(?:rm|shred|rd|rmdir|del|remove-item|delete)\b",
    "inline": r"\b(?:python[\d.]*|node|perl|ruby|php|deno|bun) (?:-\w*[cerp]|-*eval|(?:- ?)?<<)",
    "sink": r"urlopen|requests\.|http\.client|socket|fetch\(|https?\)?\.(?:get|req)|exec|eval"
    r"|system|subprocess|rmtree|rmsync|expanduser|homedir|\.home\(",
}
_ENOUGH = [
    {"grave"},
    {"other"},
    {"network", "data"},
    {"network", "runner"},
    {"decoder", "runner"},
    {"decoder", "network"},
    {"write", "setting"},
    {"inline", "sink"},
    {"home", "remover"},
]
_SET = PatternSet([(Pattern(source), name) for name, source in _SIGNS.items()])
_QUOTING = b"'\"\\^"


def signs(source: str) -> set[str]:
    """Return the kinds of word in the code, which quotes within a word do not hide."""
    return set(_SET.matching(encode(source).lower().translate(None, _QUOTING)))


def could_matter(found: set[str]) -> bool:
    return bool(found) and any(needed <= found for needed in _ENOUGH)
