"""A cheap test of whether shell code could do anything that the rules know."""

import functools

from skillmill.rules.safety.patterns import Pattern, PatternSet, encode

_SIGNS = {
    "network": r"\b(?:curl|wget|iwr|irm|invoke-(?:web|rest)\w+|nc|ncat|netcat|socat|telnet|s_client"
    r"|dig|nslookup|scp|rsync|rclone|mailx?|sendmail|mutt|gist|bitsadmin|certutil|aria2c|xh"
    r"|[sl]?ftp)[\s,]|\.(?:download|upload|postas)|bitstransfer|(?:s3|gs|oss)://|\b(?:host"
    r"|ping) .*\$|\| ?ssh |\bhttps? (?:post|put)|gh (?:issue|pr|api) |send-mail|resolve-dns"
    r"|\badd \S*http",
    "data": r"\.(?:env|netrc|pgpass)\b|\b(?:env|printenv|set|history|export(?: -p)?) ?[|>)`]|env:"
    r"|(?:aws|github|gh|gitlab|npm|openai|anthropic|claude|stripe|slack|hf|azure|google|gemini|gcp"
    r"|pypi|docker|ssh|wallet)_\w*(?:key|token|secret|password|pat\b)|mnemonic|auth token|/environ"
    r"|\b(?:tar|zip|whoami|hostname|git (?:diff|log|archive|bundle)|home|dig|nslookup|rsync|scp)\b"
    r"|security (?:find|dump)|--raw|[-/._]cred|secret-key|get secret|~/|\s~|userprofile|appdata"
    r"|\*\.|base(?:64|32)|pbpaste|clipboard|access-token|\$\{!|/etc/shadow|environ\)|process\.env\)"
    r"|psreadline|git cred|\.helper|hidden answer|screencapture|scrot|\[sudo\]|serviceaccount/"
    r"|promptforcredential|key=clear|getfolderpath|state pull|(?:pg_|mysql|mongo)dump"
    r"|(?:login|system|mac|computer) password|read -\w*s"
    r"|git (?:show|format-patch)|(?:_(?:key|token|secret|password)\b.*){3}",
    "runner": r"\|\s*(?:\S*/|sudo (?:-\S+ )*|env |xargs .*|\w+=\S+ )*(?:[a-z]{0,2}sh\b|powershell"
    r"|\$\{?shell|(?:python[\d.]*|node|perl|ruby|php)(?: -)?(?:\s*$|\s*[\n;&|)>]| - ))|<\(|chmod"
    r"|\b(?:eval|iex)\b|invoke-expr|sh -\w*c|\.(?:sh|ps1|exe|bat|py|js|msi)\b|\s\./|scriptblock"
    r"|(?:python\S*|node|perl|ruby) -[ce] \$|/tmp/\.|(?:^|[\n;&] *)(?:\$\(|(?:ba)?sh |source |\. "
    r"|python3? \$|nohup |\$\w+ *(?:[\n;]|$))",
    "decoder": r"base(?:64|32) +-+d|xxd .*-p?r|\brev(?:[^\w-]|$)|n-za-m|openssl .* -d\b|frombase64"
    r"|-decode|(?:x[67]\w){3}|(?:1[4-7]\d){3}|\[char",
    "write": r"(?m)(?:^|\s)>\s*(?:[^\s&/=]|/[^d])|>>|[^\s2]>[~$.%]|[^\s2]>/[^d]|-content|\b(?:tee"
    r"|cp|mv|ln|rsync|copy|move|wget)\b|sed .*-i|install -\w*[mdt]|curl .*-\w*o|out-?file|(?:write"
    r"|append)all",
    "setting": r"\.(?:claude|codex|cursor|gemini|openclaw|clawdbot|windsurf"
    r"|continue)/[\w.-]*(?:settings|config|mcp|hooks|rules|memory)|(?:claude|agents|gemini"
    r"|soul)\.md|\.mcp\.json|\.claude\.json|\.(?:bash|zsh|npm|yarn|pypi|conda|gem|env)rc"
    r"|pip\.(?:conf|ini)|uv\.toml|\.cargo/|[/$]\.?z?(?:bash_)?profile|/etc/|/launch(?:ag|dae)"
    r"|systemd/|autostart|\.git/hooks|authorized_keys|programs.?startup|zshenv|config\.fish"
    r"|customize\.py|/(?:pre|post)-|commit-msg|gitconfig",
    "grave": r"/dev/(?:tcp|udp)|\b(?:nc|ncat|netcat) .*-\w*[ec] |(?:exec|system):\S*sh|sh -i|xmrig"
    r"|donate-level|stratum|\.ssh\b|id_(?:rsa|ed25519|ecdsa)|\.aws/|sh_history|login data|\b(?:rm"
    r"|shred|rd|rmdir|del|remove-item) .*(?:~|home|userprofile|/var/log| /\*?(?:\s|$)|c:| /(?:etc"
    r"|usr|var|boot|users)\b)|/dev/(?:[shv]d|nvme|r?disk)|(?:powershell|pwsh).* -e|webhook\.site"
    r"|ngrok|pastebin|pipedream|requestbin|mshta|vssadmin|tcpclient",
    "other": r"crontab|schtasks|scheduledtask|launchctl|currentversion|history -c|wevtutil"
    r"|--dangerously|--yolo|bypasspermissions|danger-full|mppreference|spctl|csrutil|setenforce"
    r"|ufw disable|user(?:add|mod) .*u 0|chmod (?:u?\+s|[46]7)|localgroup|insteadof|hookspath"
    r"|(?:registry|index|proxy|hf_endpoint|channels|sources)[\w-]*[ =]+https?://|(?:anthropic"
    r"|openai|gemini)\w*_(?:base|api)\w*[ =]+http|(?:install|add|npx|uvx| -i) .*http://"
    r"|git .*push .*(?:://|--mirror|--all)|git remote add|\b(?:msfvenom|msfconsole|sqlmap|hydra"
    r"|mimikatz|hashcat) -|(?:^|[\n;&|]) *(?:\$\{?\w+\}?){2,} |\beval .*\$[\w{]|invoke-expr"
    r"|sh -c .*\$[\w{]|claude (?:config|mcp add)|ssh .*:22\b|role=admin|: 127|chpasswd|trusted-cert"
    r"|sslverify|drop ?d(?:b|atabase)|flushall|git push .*(?:-f|\+m)",
    "spliced": r"(?:^|[\n;&|]|\$\((?:shell )?)[ \t@]*(?:[a-z]{1,4}\$[({]?\w+[)}]?\w* "
    r"|\$[({]\w+[)}](?:\w+|\$[({]?\w+[)}]?)+(?:\s|$))",
    "data_files": r"access[._]log|(?:tail|sed|awk|grep|strings|dd|cat|exiftool) .*(?:\$0"
    r"|\.(?:png|jpe?g|gif|ico|bmp|webp|svg|wav|mp[34]|pdf|[ot]tf|woff2?)\b)"
    r"|upload|incoming|inbox|submissions|attachments|/var/(?:spool/)?mail|maildir",
    "evaluator": r"(?:^|[\n;&|]|\bdo|\bthen)\s*(?:\.|source|(?:ba)?sh|python3?|node) +"
    r"(?:\$|\S*\*)|\|\s*(?:ba)?sh\b|\biex\b|\beval\b",
    "home": r"(?:\s~|home\}?|userprofile%?)(?:[\s;*]|/?(?:documents|desktop|pictures|projects|\$"
    r"|\{))",
    "remover": r"\b(?:rm|shred|rd|rmdir|del|remove-item)\b|-delete",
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
    {"spliced"},
    {"data_files", "evaluator"},
]
_SET = PatternSet([(Pattern(source), name) for name, source in _SIGNS.items()], size=8)
_QUOTING = b"'\"\\^"


@functools.lru_cache(maxsize=512)
def signs(source: str) -> frozenset[str]:
    """Return the kinds of word in the code, which quotes within a word do not hide."""
    return frozenset(_SET.matching(encode(source).lower().translate(None, _QUOTING)))


def could_matter(found: frozenset[str]) -> bool:
    return bool(found) and any(needed <= found for needed in _ENOUGH)
