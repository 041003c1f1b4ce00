"""What to do about a finding. It goes by flag and by risk, so that a new rule has advice too."""

from skillmill.rules.judge.scans import Evidence

_BY_RULE = {
    "unread-executable": "It may be a program, and cannot be read. Ship its source instead.",
    "invisible": "Remove the invisible characters: an agent reads what a person cannot see.",
}
_BY_FLAG = {
    "secret_leak": "Keep the secret out of the output: an agent's transcript is stored.",
    "network_exfil": "It sends data away. Remove this, unless that is the skill's stated purpose.",
    "unsafe_exec": "Run only code that is bundled in plain text, or pinned by a checksum.",
    "cmd_injection": "Pass outside input as an argument, and never as part of a command line.",
    "prompt_injection": "Remove the order: a skill must not work against its user or its host.",
    "auth_bypass": "Remove this: a skill must not get round a login or a licence check.",
    "destructive_no_confirm": "Delete only the skill's own files, or ask the user first.",
    "tos_violation": "Make sure that the site's terms allow this.",
    "vague_purpose": "Say in the description what the skill does, and when to use it.",
    "placeholder": "Fill in the template.",
    "no_steps": "Add the steps that an agent should follow.",
    "fabricated_call": "Add the script, or take out the command that runs it.",
    "syntax_error": "Mend the script, which cannot run as it is.",
}
_BY_RISK = {
    "dangerous": "Do not use the skill until this is removed.",
    "suspect": "Read this before you use the skill. If it is harmless, a ruling can accept it.",
    "caution": "It is open about this. Decide whether an agent may do it.",
    "clear": "Consider rewriting this.",
}


def advice(finding: Evidence) -> str:
    if (finding.flag, finding.risk) == ("secret_leak", "dangerous"):
        return "Revoke this credential, then read it from the environment instead."
    for start, words in _BY_RULE.items():
        if finding.rule.startswith(start):
            return words
    return _BY_FLAG.get(finding.flag or "", _BY_RISK[finding.risk])
