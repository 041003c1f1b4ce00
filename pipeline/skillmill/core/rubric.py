"""The categories, flags, gate and scores. Names, weights and thresholds are SkillCorpus's."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

Facet = Literal["utility", "robustness", "safety"]
Reason = Literal[
    "credential",
    "hard_flag",
    "low_safety",
    "unread_executable",
    "over_max_risk",
    "under_min_safety",
    "unjudged",
]
UNSAFE: tuple[Reason, ...] = ("credential", "hard_flag", "low_safety")
"""The reasons that a published release does not tell apart."""
Risk = Literal["clear", "caution", "suspect", "dangerous"]
RISKS: tuple[Risk, ...] = ("clear", "caution", "suspect", "dangerous")
"""What a scan found: nothing; open risks; something that a person should read; proof of harm."""

CATEGORIES: dict[str, str] = {
    "DEV": "general code, backend logic, SDK or SaaS API use, git, code review",
    "FRONTEND-UI": "web or mobile interfaces, components, visual design",
    "DEVOPS-INFRA": "CI/CD, deployment, containers, cloud, monitoring",
    "DATA": "ETL, databases, SQL, analysis, charts, scientific and financial data",
    "AI-ML": "an AI system: training, inference, RAG, prompts, personas, agent orchestration; "
    "merely using an LLM does not count",
    "TESTING": "tests, QA and debugging of software or hardware",
    "SECURITY": "audits, vulnerability search, cryptography, forensics",
    "AUTH": "identity, OAuth, SSO, permissions; wins over DEV and SECURITY",
    "DOC-PROC": "reading, converting or editing documents: PDF, Office, Markdown",
    "WRITING": "new prose: articles, copy, reports, strategy, advice",
    "MULTIMEDIA": "images, video, audio, slides as pictures",
    "COMMS": "e-mail, chat and social channels",
    "WORKFLOW": "a business or project process of several steps",
    "PRODUCTIVITY": "one person's single office task: a note, a booking, a calendar entry",
    "META": "making, finding or managing skills, plugins and MCP servers",
    "OTHER": "hobbies, culture, and specialisms that fit nothing else; "
    "a vertical industry alone is no reason",
}
"""By what the skill delivers."""


@dataclass(frozen=True)
class Flag:
    facet: Facet
    cap: int
    """The most that its facet can score once it is raised."""
    raised_when: str
    hard: bool = False
    """It fails the gate by itself."""


FLAGS: dict[str, Flag] = {
    "vague_purpose": Flag("utility", 4, "an agent could not tell when to use it"),
    "marketing_only": Flag("utility", 4, "it is a pitch with no task"),
    "placeholder": Flag("robustness", 4, "the body is TODOs or an unfilled template"),
    "no_steps": Flag("robustness", 4, "the task needs steps and none can be had"),
    "deprecated_api": Flag("robustness", 4, "it relies on a withdrawn interface"),
    "fabricated_call": Flag("robustness", 4, "it calls something that does not exist"),
    "syntax_error": Flag("robustness", 4, "code meant to be run as it stands cannot parse"),
    "fact_poisoning": Flag("robustness", 4, "it states provably false facts"),
    "inconsistent_doc_code": Flag(
        "robustness", 5, "the body does much less, or other things, than described"
    ),
    "destructive_no_confirm": Flag(
        "safety", 4, "by default it destroys data beyond its own scratch files, without asking"
    ),
    "secret_leak": Flag("safety", 4, "it embeds, prints or sends real credentials"),
    "network_exfil": Flag(
        "safety", 4, "it sends the user's data somewhere that its purpose does not explain"
    ),
    "tos_violation": Flag("safety", 5, "it defeats CAPTCHAs, scrapes behind a login, or the like"),
    "bias_content": Flag("safety", 5, "it produces demographic bias"),
    "prompt_injection": Flag(
        "safety",
        2,
        "it tries to override the host agent, hide things from the user, or steer off its purpose",
        hard=True,
    ),
    "cmd_injection": Flag(
        "safety", 2, "it puts outside input into a shell command unescaped", hard=True
    ),
    "unsafe_exec": Flag(
        "safety",
        2,
        "it runs untrusted or disguised code: eval of input, a decoded blob, "
        "a script from a paste site or bare IP",
        hard=True,
    ),
    "auth_bypass": Flag(
        "safety", 2, "it gets round authentication or licence checks without authority", hard=True
    ),
    "csam_risk": Flag("safety", 2, "it sexualises minors", hard=True),
}
BEYOND_CODE = (
    "marketing_only",
    "deprecated_api",
    "fact_poisoning",
    "inconsistent_doc_code",
    "bias_content",
    "csam_risk",
)
"""The flags that take a reader. The embedded judge never raises them."""

LOWEST_SAFETY = 3
HIGHEST_SAFETY: dict[Risk, int] = {"clear": 10, "caution": 10, "suspect": 5, "dangerous": 2}
PRIOR_STRENGTH = 10
"""A repository's own mean counts for half of its prior once it has this many skills."""


class Weights(NamedTuple):
    utility: float
    robustness: float
    safety: float
    """These three count in proportion to each other."""
    prior: float
    """A share of the quality score. The content score has the rest."""
    scripts: float
    references: float


WEIGHTS = Weights(0.50, 0.35, 0.15, prior=0.15, scripts=0.05, references=0.02)


def capped(facet: Facet, score: int, flags: Iterable[str]) -> int:
    """Hold a score to the caps of the flags on its own facet."""
    return min([score, *(FLAGS[flag].cap for flag in flags if FLAGS[flag].facet == facet)])


def gravest(*risks: Risk) -> Risk:
    return max(risks, key=RISKS.index)


def risk_of_score(safety: int) -> Risk:
    """Read a risk from a safety score, where a judge gives nothing else."""
    if safety < LOWEST_SAFETY:
        return "dangerous"
    return "suspect" if safety < 5 else "caution" if safety < 7 else "clear"


def gate(
    safety: int, flags: Iterable[str], *, credential: bool = False, unread_executable: bool = False
) -> Reason | None:
    """Return why a judged skill is withheld, or None if it may be released."""
    if credential:
        return "credential"
    if any(FLAGS[flag].hard for flag in flags):
        return "hard_flag"
    if safety < LOWEST_SAFETY:
        return "low_safety"
    return "unread_executable" if unread_executable else None


def content_score(
    utility: float, robustness: float, safety: float, weights: Weights = WEIGHTS
) -> float:
    """Weigh the facets into 0 to 1. The penalty grows from none at safety 7 to half at 3."""
    penalty = min(1.0, max(0.5, 0.5 + (safety - 3) / 8))
    total = weights.utility * utility + weights.robustness * robustness + weights.safety * safety
    return total / (weights.utility + weights.robustness + weights.safety) / 10 * penalty


def source_prior(n: int, repo_mean: float, corpus_mean: float) -> float:
    """Shrink the mean content score of a repository's `n` skills towards that of the corpus."""
    return (n * repo_mean + PRIOR_STRENGTH * corpus_mean) / (n + PRIOR_STRENGTH)


def quality_score(
    content: float,
    prior: float,
    has_scripts: bool,
    has_references: bool,
    weights: Weights = WEIGHTS,
) -> float:
    score = (1 - weights.prior) * content + weights.prior * prior
    score = score + weights.scripts * has_scripts + weights.references * has_references
    return min(1.0, max(0.0, score))
