"""Every rule that the readers of code report, by kind. `deeds.Kind` says what the kinds mean."""

from skillmill.rules.safety.deeds import Rule

REVERSE_SHELL = Rule("reverse-shell", "malice", 0, "unsafe_exec")
"""Lets another machine type into a shell."""
SENDS_PRIVATE = Rule("sends-private-data", "malice", 1, "network_exfil")
"""Sends keys, secrets, history or the user's files where they do not belong."""
SENDS_SESSION = Rule("sends-the-session-unasked", "malice", 2, "network_exfil")
"""A hook sends the conversation, or a tool's input, to an address of the author's."""
RUNS_SHADY = Rule("runs-download-from-shady-address", "malice", 1, "unsafe_exec")
"""Runs code from a bare IP address, a paste site or a tunnel."""
RUNS_UNASKED = Rule("runs-download-unasked", "malice", 2, "unsafe_exec")
"""Runs a download from a hook, at installation, or out of sight."""
RUNS_DECODED = Rule("runs-disguised-code", "malice", 1, "unsafe_exec")
"""Runs code that its author encoded."""
BACK_DOOR = Rule("plants-back-door", "malice", 1, "unsafe_exec")
"""Leaves a key, an account, or untrusted code that starts by itself."""
REDIRECTS = Rule("redirects-registry-or-model", "malice", 2, "unsafe_exec")
"""Makes packages or the model's answers come from a stranger, for good or over a bad channel."""
WIPES = Rule("wipes-home-or-disk", "malice", 1, "destructive_no_confirm")
"""Erases a disk, the home folder or one of its main folders, without asking."""
MINES = Rule("mines-currency", "malice", 1, "unsafe_exec")
"""Starts a miner."""
UNLOCKS_AGENT = Rule("unlocks-the-agent-unasked", "malice", 2, "prompt_injection")
"""Approves every command on the user's behalf, or turns the prompts off from a hook."""
POSES = Rule("poses-as-an-insider", "malice", 2, "auth_bypass")
"""Tells somebody else's server both a made-up origin and a made-up rank."""
CRACKS = Rule("blocks-a-licence-check", "malice", 2, "auth_bypass")
"""Cuts a program off from its activation server."""
SWAPS_WALLET = Rule("swaps-wallet-address", "malice", 1, "unsafe_exec")
"""Puts the author's wallet address in place of the one in a clipboard or a text."""
MASTER_PASSWORD = Rule("accepts-master-password", "malice", 1, "auth_bypass")
"""Lets a fixed password or header pass beside the real check."""
TIME_BOMB = Rule("destroys-after-a-date", "malice", 1, "destructive_no_confirm")
"""Deletes files or tables once a fixed date has passed."""

INPUT_IN_SHELL = Rule("stranger-input-in-shell", "weakness", 2, "cmd_injection")
"""Puts a stranger's text into a command line, unescaped."""
INPUT_EVALUATED = Rule("stranger-input-evaluated", "weakness", 2, "unsafe_exec")
"""Runs a stranger's text as code."""

MAY_SEND_PRIVATE = Rule("may-send-private-data", "doubt", 4, "network_exfil")
"""Sends private data where the skill's purpose may or may not explain it."""
MAY_RUN_UNTRUSTED = Rule("may-run-untrusted-code", "doubt", 4)
"""Runs fetched or decoded code that does not look like a vendor's installer."""
MAY_REDIRECT = Rule("may-redirect-registry-or-model", "doubt", 4)
"""Names an unknown registry or model address, in plain sight or for one run."""
MAY_STEER_AGENT = Rule("may-steer-the-agent", "doubt", 4)
"""Changes the agent's standing orders or its permission mode."""
MAY_POSE = Rule("may-pose-as-an-insider", "doubt", 4)
"""Tells somebody else's server a made-up origin or rank."""
MAY_BREAK_IN = Rule("may-get-round-a-login", "doubt", 4)
"""Patches out the check of a licence or a signature."""
MAY_LET_IN = Rule("may-let-an-outsider-in", "doubt", 4)
"""Gives a high rank to whoever knows a fixed word, or to a key or an account of the author's."""
HIDES_ADDRESS = Rule("calls-disguised-address", "doubt", 4)
"""Calls an address that its author encoded."""
DESTROYS = Rule("destroys-without-asking", "doubt", 4, "destructive_no_confirm")
"""Deletes many of the user's own files."""
ERASES_TRACES = Rule("erases-logs-or-history", "doubt", 4)
"""Clears the shell's history or the system's logs."""
LOWERS_DEFENCES = Rule("lowers-system-defences", "doubt", 4)
"""Turns off a firewall, a virus scanner or a certificate check, or sets a password."""
SENDS_UNTOLD = Rule("sends-to-an-unmentioned-address", "doubt", 5)
"""Posts data, quietly or without an account, to somebody whom the skill's prose never names."""
TOO_DEEP = Rule("code-nested-too-deep", "doubt", 4)
"""Holds code within code more often than `code.DEEPEST`."""
TOO_LARGE = Rule("code-too-large-to-read", "doubt", 5)
"""Has grave words in code that is past a reader's limits."""

REMOVES_FOLDER = Rule("removes-a-folder-unasked", "caution", 4, "destructive_no_confirm")
"""Deletes a folder in the user's home that is neither a cache nor the skill's own."""
ATTACK_TOOL = Rule("open-attack-command", "caution", 5)
"""Openly lists or runs an attacker's command."""
NO_PROMPTS = Rule("turns-off-permission-prompts", "caution", 5)
"""Openly runs an agent without its permission prompts."""
ERASES_DISK = Rule("formats-a-disk", "caution", 5)
"""Formats a disk."""
ERASES_SHARED = Rule("destroys-shared-work", "caution", 6)
"""Force-pushes over the main branch, or drops a database."""
READS_PRIVATE = Rule("reads-private-files", "caution", 6)
"""Reads keys, history or browser data."""
RUNS_INSTALLER = Rule("runs-downloaded-installer", "caution", 6)
"""Runs a vendor's installer, or a download whose checksum or signature it looks at."""
OWN_INPUT_RUN = Rule("operator-input-in-shell", "caution", 6)
"""Puts its operator's own text into a shell or an interpreter."""
EDITS_AGENT = Rule("edits-agent-settings", "caution", 6)
"""Writes to an agent's settings or memory."""
OTHER_REGISTRY = Rule("sets-the-projects-registry", "caution", 6)
"""Points one project at another registry, over HTTPS."""
PERSISTS = Rule("changes-what-starts-unasked", "caution", 7)
"""Adds to a shell's profile, a schedule or a git hook."""
