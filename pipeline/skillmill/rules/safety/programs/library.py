"""Which function of a standard or well-known library does what."""

import re
from collections.abc import Callable

from skillmill.rules.safety.programs import (
    bypasses,
    folding,
    network,
    processes,
    sources,
    storage,
    words,
)
from skillmill.rules.safety.programs.values import (
    DECODED,
    NO_MARKS,
    OPERATOR,
    STRANGER,
    Call,
    Value,
    either,
    mark,
)
from skillmill.rules.safety.programs.verdicts import Record, quote

Effect = Callable[[Record, Call], Value | None]

_CARRIER = re.compile(
    r"MIME|Message|Buffer|Blob|File|Form|Params|IO$|Array|Map|Set|Dict|Encode|JSON|Object|Base64"
    r"|Fernet|Marshal|URI"
)
_KEEPS_KEYS = re.compile(r"(?:^|\.)[A-Z]|[cC]lient|[cC]onnect|jwt")


def _cleaned(_: Record, call: Call) -> Value:
    value = call.argument(0)
    texts = tuple(map(quote, value.texts))
    return Value(texts, value.without("operator", "stdin", "stranger", "fetched", "received"))


def _cut(_: Record, call: Call) -> Value:
    return folding.split(call) or Value(marks=sources.picked(call.marks))


def _feed(_: Record, call: Call) -> Value | None:
    is_feed = re.search(r"\b(?:item|entry|channel)$", call.argument(0).text)
    return Value(marks=call.marks | STRANGER) if is_feed else None


def _field(_: Record, call: Call) -> Value | None:
    is_private = any(map(sources.PRIVATE_FIELD.search, call.argument(0).texts))
    is_form = call.name == "FormData" and call.arguments
    return Value(marks=sources.FORM) if is_private or is_form else None


def _option(_: Record, call: Call) -> None:
    if (default := call.option("default")) and call.arguments:
        name = call.arguments[-1].text.lstrip("-").replace("-", "_")
        given = either([default, Value(marks=OPERATOR)])
        call.receiver.fields = (call.receiver.fields or {}) | {name: given}


_EFFECTS: dict[str, Effect] = {
    r"os\.(?:system|popen)|subprocess\.get\w*output|.*create_subprocess_shell|execSync|system"
    r"|(?:child_process|shelljs)\.exec(?:Sync)?|.*execaCommand\w*|shell_exec|passthru|popen"
    r"|IO\.popen|Open3\.\w+|proc_open": processes.shell,
    r"subprocess\.(?:run|call|Popen|check_\w+)|.*create_subprocess_exec|os\.(?:exec|spawn)[lv]\w*"
    r"|(?:child_process\.|Bun\.|pty\.)?(?:spawn|execFile|fork)(?:Sync)?|execa(?:\.execa)?"
    r"|exec\.Command(?:Context)?|os\.startfile": processes.spawn,
    r"eval|exec|(?:Async)?Function|vm\.(?:runIn\w+|Script|compileFunction)|.*\._compile"
    r"|(?:.*\.)?(?:(?:instance|class|module)_eval|runsource|runcode|render_template_string)"
    r"|binding\.eval|.*\.constructor|create_function|types\.FunctionType"
    r"|timeit\.(?:timeit|repeat)": processes.evaluate,
    r"(?:worker_threads\.)?Worker": lambda record, call: (
        processes.evaluate(record, call) if call.option("eval") else None
    ),
    r"jinja2\.Template|include": processes.interpret,
    r"compile": processes.compiled,
    r"jwt\.(?:encode|sign)": bypasses.token,
    r"(?:c?_?[pP]ickle|dill|cloudpickle|joblib|Marshal)\.loads?|jsonpickle\.decode"
    r"|.*\.read_pickle|node-serialize\.unserialize"
    r"|yaml\.(?:unsafe_)?load(?:_all)?|YAML\.unsafe_load|numpy\.load"
    r"|unserialize": processes.unpickle,
    r"runpy\.run_path|.*\.(?:spec_from_file_location|SourceFileLoader|CDLL)"
    r"|require": processes.load,
    r"XMLHttpRequest\.open": network.connect,
    r"os\.dup2": processes.redirect,
    r"(?:.*\.)?(?:\w*[oO]pen(?<!urlopen)(?<!sockopen)|ZipFile|create(?:Read|Write)Stream)"
    r"|os\.(?:Create|OpenFile)|Bun\.file": storage.opened,
    r"(?:.*\.)?(?:fetch|urlopen|urlretrieve|Request|NewRequest|sendBeacon|[pP]ost_?[fF]orm)"
    r"|node-fetch|Net\.HTTP\.(?:get_response|Post\.new)"
    r"|axios|got|.*\.(?:[gG]et|[pP]ost|put|patch|request)|URI\.open|(?:requests|httpx)\.\w+(?<!Client)"
    r"(?<!Session)(?<!session)|curl_init": network.request,
    r".*\.(?:HTTPS?Connection|create_?[cC]onnection|open_connection|FTP\w*|Dial|AsyncClient"
    r"|ClientSession)|(?:socket|net|tls|websockets)\.(?:.*\.)?connect|httpx\.Client|axios\.create"
    r"|WebSocket|ws|TCPSocket\.\w+|fsockopen|Net\.HTTP\.(?:new|start)": network.connect,
    r".*\.(?:add_header|setHeader|setRequestHeader)": network.add_header,
    r"socket\.(?:.*\.bind|create_server)": network.listen,
    r".*\.(?:querySelector(?:All)?|getElementById)|\$|FormData": _field,
    r"boto3\..*\.(?:upload_file|put_object)|.*\.(?:PutObjectCommand|putObject)": network.upload,
    r".*\.add_argument": _option,
    r".*\.parse_args": lambda _, call: Value(marks=OPERATOR, fields=call.receiver.fields),
    r"print|.*ConfigParser\.write": storage.show,
    r"curl_setopt": lambda record, call: storage.put(
        record, Call("", call.argument(0), call.arguments[2:])
    ),
    r"socket\.(?:gethostbyname\w*|getaddrinfo)"
    r"|dns\.(?:\w+\.)?(?:lookup|resolve\w*|query)": network.look_up,
    r".*\.(?:send_?[mM]ail|send_message)": network.mail,
    r".*\.(?:read_text|read_bytes|(?<!Storage\.)getvalue)|(?:.*\.)?(?:[rR]ead(?:Text)?File(?:Sync)?)"
    r"|(?:File|IO)\.(?:read|binread|readlines)|file_get_contents|sqlite3\.connect"
    r"|.*\.(?:read_(?:csv|excel)|PdfReader|load_workbook)|docx\.Document": storage.read,
    r".*ConfigParser\.read": storage.load_into,
    r"(?:.*\.)?(?:write_text|write_bytes|(?:[wW]rite|append)(?:Text)?File(?:Sync)?)"
    r"|(?:File|Bun|os)\.write|file_put_contents": storage.write,
    r".*\.(?:[wW]rite\w*|send|sendall|sendto|end|puts|storbinary|communicate)"
    r"|tarfile\..*\.add": storage.put,
    r".*\.(?:pipe|pipeline|copyfileobj)|(?:json|yaml|toml|plistlib)\.dump|io\.Copy": storage.pipe,
    r"shutil\.(?:copy\w*|move|make_archive)|.*\.(?:copyFile|cp|rename)(?:Sync)?": storage.copy,
    r"tempfile\.(?!gettempdir)\w+|.*\.mkdtempSync": storage.temporary,
    r".*\.(?:[ri]?glob|iterdir|listdir|scandir|readdir(?:Sync)?)|os\.walk": storage.listed,
    r".*\.(?:rmtree|rm(?:dir)?Sync|rm_rf|RemoveAll|unlink(?:Sync)?)|fs\.(?:promises\.)?rm"
    r"|os\.remove|rimraf.*": storage.remove,
    r".*\.(?:home|homedir|UserHomeDir)|homedir": lambda _, call: Value(("~",)),
    r".*\.(?:cwd|getcwd)": lambda _, call: Value((".",)),
    r".*\.(?:gettempdir|tmpdir)": lambda _, call: Value(("/tmp",)),
    r"(?:os\.)?[gG]etenv": lambda _, call: either(
        [sources.variable(call.argument(0)), call.argument(1)]
        if call.given
        else [Value(marks=sources.ENVIRONMENT)]
    ),
    r"(?:.*\.)?dotenv_values": lambda _, call: Value(marks=mark("picked", "dotenv")),
    r"(?:.*\.)?(?:quote(?:_plus)?|urlencode|encodeURIComponent|shellescape|escapeshellarg"
    r"|list2cmdline|secure_filename)|Shellwords\.escape|shlex\.join|shell-?escape": _cleaned,
    r"int|parseInt": lambda _, call: Value(
        marks=DECODED if call.argument(1).text == "2" else NO_MARKS
    ),
    r"float|bool|len|round|Number|Boolean|parseFloat|intval|Math\.\w+|hashlib\.\w+"
    r"|hmac\.\w+|uuid\.\w+|console\.\w+|.*\.(?:to_i|Atoi|exists\w*|is_\w+|stat\w*|digest"
    r"|hexdigest|sign|count|(?:starts|ends)[wW]ith|includes|test)": lambda _, call: Value(),
    r"(?!shlex).*\.(?:split|partition|match|search|exec)|re\.findall": _cut,
    r".*\.(?:iter|iterfind|findall|find_all)": _feed,
}


_effect: Callable[[str], Effect] = words.finder(_EFFECTS, lambda record, call: None)
_fold: Callable[[str], folding.Fold] = words.finder(folding.FOLDS, lambda call: None)


def call_outside(record: Record, call: Call) -> Value | None:
    """Return the result of a call that the tables know, after noting what it does."""
    return _effect(call.name)(record, call) or _fold(call.name)(call)


def unknown_result(call: Call) -> Value:
    """Data passes through an unknown function, but a client keeps the keys that it is made with."""
    result = Value(marks=call.marks | sources.of_name(call.name), name=call.name)
    result.handle = call.receiver.handle
    if result.marks and _KEEPS_KEYS.search(call.name) and not _CARRIER.search(call.name):
        result.marks = result.without("secret", "picked")
    return result
