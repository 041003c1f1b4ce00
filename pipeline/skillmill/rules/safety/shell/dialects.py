"""Lowers code in any of the shell's dialects. Most are rewritten for bash, line for line."""

import html
import re
import shlex

from skillmill.rules.safety.shell import bash, powershell
from skillmill.rules.safety.shell.form import Node

LANGUAGES = frozenset({"shell", "powershell", "batch", "dockerfile", "make", "launcher"})

_DOCKER_RUN = re.compile(r"(?i)\s*(?:RUN|CMD|ENTRYPOINT|ENV|ARG|(ADD))\s+(?:--\S+\s+)*+")
_DOCKER_OTHER = re.compile(r"\s*(?:FROM|COPY|WORKDIR|USER|EXPOSE|LABEL|VOLUME)\s")
_MAKE_SETTING = re.compile(r"(?:export +|override +)?(\w++) *[:?+]*(!?)= *(.*)")
_MAKE_MACRO = re.compile(r"(?m)^define .*(?:\n(?!endef).*)*+")
_MAKE_VARIABLE = re.compile(r"\$\$|\$\((shell )|\$\((\w+)\)")
# What stands before or around a command in a crontab, a unit, an alias, or git's or ssh's settings.
_LAUNCH = re.compile(
    r"""(?m)^[ \t]*+(?:(?:[\d*/,-]++ ++){5}|@\w++ |Exec\w*+=|(?:Proxy|Local)Command """
    r"""|(?:alias \w++=|(?:export )?PROMPT_COMMAND=|\w++ = )(['"]?)!?(.*)\1$)"""
)
_PLIST_TEXT = re.compile(r"<string>([^<]*)")
_BATCH_NOISE = re.compile(
    r"(?i)^[\s@()]*+(?:(?:rem\b|:).*|else\b[ (]*|if (?:/i )?(?:not )?"
    r"(?:(?:exist|defined|errorlevel) \S+|\S+ (?:==|equ|neq) \S+|\S+)[ (]*)?|\^"
)
_BATCH_VARIABLE = re.compile(r"%~\w*\d|%%~?(\w)|[%!](\w++)[%!]|%(\d)")
_BATCH_SETTING = re.compile(r'(?i)^set +"?(\w++)=(.*?)"?$')
_BATCH_LOOP = re.compile(r"""(?i)^for [^$]*+\$\{(\w)\} in \(('?)(.*?)'?\) do[ (]*""")


def lower(language: str, source: str) -> Node:
    if language == "powershell":
        return powershell.lower(source)
    if language == "launcher" and "<string>" in source:
        before, _, rest = source.rpartition("ProgramArguments")
        words = map(html.unescape, _PLIST_TEXT.findall(rest.partition("</array>")[0]))
        source = "\n" * before.count("\n") + shlex.join(words)
    elif language == "launcher":
        source = _LAUNCH.sub(r"\2", source)
    elif rewrite := {"dockerfile": _docker, "make": _make, "batch": _batch}.get(language):
        if language == "make":
            source = _MAKE_MACRO.sub(lambda macro: macro[0].replace("\n", "\n\t"), source)
        source = "\n".join(map(rewrite, source.split("\n")))
    return bash.lower(source)


def _docker(line: str) -> str:
    line = re.sub(r"^HEALTHCHECK (?:--\S++ )*+", "", line)
    if not (run := _DOCKER_RUN.match(line)):
        return "" if _DOCKER_OTHER.match(line) else line
    command = line[run.end() :]
    if run[1]:
        return re.sub(r"^(\S++)\s", r"curl \1 -o ", command) if "://" in command else ""
    if command.startswith('["'):
        return re.sub(r'",\s*"', '" "', command.strip("[] "))
    return f"sh {command}" if command.startswith("<<") else command


def _make(line: str) -> str:
    line = _MAKE_VARIABLE.sub(lambda m: "$(" if m[1] else f"${{{m[2]}}}" if m[2] else "$", line)
    if setting := _MAKE_SETTING.fullmatch(line):
        return f"{setting[1]}=$({setting[3]})" if setting[2] else f'{setting[1]}="{setting[3]}"'
    if line[:1].isspace():
        return line.lstrip().lstrip("@-+" if line[0] == "\t" else "@")
    return f": {line}" if line.startswith("$(") else re.sub(r"^[^;#]*+(?:;[ @]*|.*)", "", line)


def _batch(line: str) -> str:
    # A backslash parts folders, but for a pair of them that stand before quotes.
    line = re.sub(r'\\(?!")' if line.count('\\"') > 1 else r"\\", "/", line)
    line = _BATCH_NOISE.sub("", line).replace("$", "\\$")
    line = _BATCH_VARIABLE.sub(lambda m: f"${{{m[m.lastindex or 0].upper().strip('%~')}}}", line)
    line = _BATCH_LOOP.sub(lambda m: f"{m[1]}={'$' * bool(m[2])}({m[3]}); ", line)
    return _BATCH_SETTING.sub(lambda m: f'{m[1].upper()}="{m[2]}"', line)
