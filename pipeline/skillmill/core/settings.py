"""What a build decides by. Declared once, and checked before any work starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from skillmill.core.card import DEFAULT_TITLE, language_codes
from skillmill.core.deny_list import read_deny_file
from skillmill.core.errors import UsageError
from skillmill.core.options import REQUIRED, check_options, option
from skillmill.core.overrides import LicenseOverride, read_overrides
from skillmill.core.plugins import Opinion, Plugin, Skill, as_filters, as_plugin
from skillmill.core.rubric import LOWEST_SAFETY, WEIGHTS, Weights

DEFAULT_WAREHOUSE = "skillmill-warehouse"
KEY_VARIABLE = "SKILLMILL_LLM_API_KEY"
DEFAULT_PROSE_TOKENS = 1_000

LicensePolicy = Literal["permissive", "osi", "any"]
Dedup = Literal["none", "exact", "minhash", "embedding", "all", "paper"]
MaxRisk = Literal["clear", "caution", "suspect"]
ScanScope = Literal["judged", "all"]
PersonalData = Literal["report", "redact", "drop"]
Dropped = Literal["listed", "counted"]
Profile = Literal["default", "multilingual", "paper"]
Device = Literal["auto", "cpu", "cuda"]

PROFILE_MODELS: dict[Profile, str] = {
    "default": "Xenova/all-MiniLM-L6-v2",
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "paper": "Qwen/Qwen3-Embedding-0.6B",
}


class JudgeEntry(NamedTuple):
    location: str
    """Of a class that is a `rules.judge.judges.Judge`. It is imported only when it is used."""
    asks_llm: bool = False


JUDGES = {
    "embedded": JudgeEntry("skillmill.rules.judge.embedded:EmbeddedJudge"),
    "llm": JudgeEntry("skillmill.rules.judge.llm:LLMJudge", asks_llm=True),
    "cascade": JudgeEntry("skillmill.rules.judge.llm:CascadeJudge", asks_llm=True),
}


@dataclass(frozen=True, kw_only=True)
class LLM:
    """An OpenAI-compatible endpoint. Its key is read from `SKILLMILL_LLM_API_KEY` when needed."""

    url: str = option(
        REQUIRED,
        "An OpenAI-compatible endpoint. Its key is read from SKILLMILL_LLM_API_KEY.",
        "URL",
        key="llm_url",
        env="SKILLMILL_LLM_URL",
    )
    model: str | None = option(
        None,
        "The model to ask, unless the endpoint serves only one.",
        "NAME",
        key="llm_model",
        env="SKILLMILL_LLM_MODEL",
    )
    context_tokens: int = option(
        16_384,
        "The context of one request. Longer skills are read in parts.",
        "TOKENS",
        key="llm_context",
        least=2048,
    )
    concurrency: int = option(8, "Requests in flight at once.", key="llm_concurrency", least=1)
    requests_per_minute: int | None = option(
        None, "The most requests a minute.", key="llm_rate", least=1
    )
    budget_tokens: int | None = option(
        None,
        "Stop before spending more than this. Cached replies are free.",
        "TOKENS",
        key="llm_budget",
        least=0,
    )
    timeout_seconds: float = option(
        300, "How long one whole reply may take.", "SECONDS", key="llm_timeout", above=0
    )
    reasoning_effort: str | None = option(
        None, "Sent as reasoning_effort, such as none or low.", "EFFORT", key="llm_reasoning_effort"
    )
    reasoning_tokens: int | None = option(
        None,
        "Room to reason before each reply. By default it grows as the model needs.",
        "TOKENS",
        key="llm_reasoning_tokens",
        least=0,
    )
    batch: bool = option(
        False, "Judge through OpenAI's Batch API: half the price, within a day.", key="llm_batch"
    )

    def __post_init__(self) -> None:
        check_options(self)
        if not self.url.startswith(("http://", "https://")):
            raise UsageError("the LLM's URL must start with http:// or https://")


@dataclass(frozen=True, kw_only=True)
class CrawlOptions:
    """Which sources are crawled, and how."""

    only: tuple[str, ...] = option((), "Crawl only this source; repeatable.", "NAME")
    max_repos: int | None = option(None, "Fetch at most N repositories.", least=1)
    lock: str | None = option(None, "Replay the crawl that this lock file records.", "FILE")
    allow_hosts: tuple[str, ...] = option(
        (),
        "Let discovered URLs reach this private or plain-HTTP host; repeatable.",
        "HOST",
        key="allow_host",
    )
    map: tuple[str, ...] = option(
        (), "Read a table's field from this column, as in content=text; repeatable.", "FIELD=COLUMN"
    )
    timeout_seconds: float = 30
    """How long a server may stay silent. Deadlines are multiples of it."""

    def __post_init__(self) -> None:
        check_options(self)
        if self.timeout_seconds <= 0:
            raise UsageError(f"the timeout must be above 0, not {self.timeout_seconds}")
        if self.lock and (self.only or self.max_repos):
            raise UsageError("a lock file replays a whole crawl: leave out --only and --max-repos")
        if any("/" in host or not host for host in self.allow_hosts):
            raise UsageError("an allowed host is written HOST or HOST:PORT, with no scheme or path")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything besides the sources that decides a release: its rows and its card."""

    min_body: int = option(300, "Drop a body with fewer characters.", least=0)
    max_body: int = option(50_000, "Drop a body with more characters.")
    min_description: int = option(20, "Drop a description with fewer characters.", least=0)
    filters: Sequence[Callable[[Skill], str | None]] = ()
    """Your own. It has no flag and no key, so that a settings file cannot name code."""

    dedup: Dedup = option("all", "The last method to use, or the SkillCorpus paper's rule.")
    dedup_threshold: float | None = option(
        None, "The score from which a pair merges without an LLM.", least=0.15, most=1
    )

    license_policy: LicensePolicy = option("permissive", "Which licences may be released.")
    allow_licenses: tuple[str, ...] = option(
        (), "Also allow this SPDX id.", "ID", key="allow_license"
    )
    deny_licenses: tuple[str, ...] = option(
        (), "Never allow this SPDX id.", "ID", key="deny_license"
    )
    license_overrides: tuple[LicenseOverride, ...] = option(
        (), "Licence rulings, in a file of their own.", "FILE", read=read_overrides, many=False
    )
    readme_licenses: bool = option(
        True, "Whether a README alone can license a skill; by default it can."
    )
    deny: tuple[str, ...] = option((), "Takedowns, one to a line.", "FILE", read=read_deny_file)
    rulings: str | None = option(
        None, "Keep rulings in this file, not in the warehouse. Later builds remember it.", "FILE"
    )

    judge: str | Callable[[Skill], Opinion] | None = option(
        None, "By default llm if there is an endpoint, else embedded.", choices=JUDGES.keys()
    )
    judge_weights: str | None = option(None, "Weights from `skillmill train judge`.", "FILE")
    judge_reading: int = option(
        DEFAULT_PROSE_TOKENS,
        "The LLM reads references until they and the SKILL.md come to this.",
        "TOKENS",
        least=0,
    )
    max_risk: MaxRisk = option("suspect", "Withhold a skill with a higher risk.")
    min_safety: int = option(
        LOWEST_SAFETY, "Withhold a skill with a lower safety score.", least=LOWEST_SAFETY, most=10
    )
    scan: ScanScope = option("judged", "`all` scans the dropped skills too.")
    llm: LLM | None = None

    utility_weight: float = option(WEIGHTS.utility, "Utility's part in the content score.", least=0)
    robustness_weight: float = option(
        WEIGHTS.robustness, "Robustness's part in the content score.", least=0
    )
    safety_weight: float = option(WEIGHTS.safety, "Safety's part in the content score.", least=0)
    prior_weight: float = option(
        WEIGHTS.prior, "The source prior's share of the quality score.", least=0, most=1
    )
    scripts_bonus: float = option(WEIGHTS.scripts, "Quality added for scripts/.", least=0, most=1)
    references_bonus: float = option(
        WEIGHTS.references, "Quality added for references/.", least=0, most=1
    )
    min_quality: float = option(0.0, "Drop a skill with a lower quality score.", least=0, most=1)
    where: str | None = option(
        None, "Release only the rows of `skills` that meet this condition.", "SQL"
    )
    personal_data: PersonalData = option(
        "report", "What to do about e-mail addresses, phone numbers and home folders."
    )
    dropped: Dropped = option("listed", "Whether a release names the skills that it drops.")

    profile: Profile = option(
        "default", "The embedding model: English, of 50 languages, or the paper's Qwen3."
    )
    embedding_model: str | None = option(None, "Any sentence-transformers model.", "NAME|DIR")
    device: Device = option("auto", "Where torch and FAISS run.")
    with_gains: bool = option(False, "Publish what trials have measured of the released skills.")
    allow_empty: bool = option(False, "Write an empty release that looks like an accident.")

    title: str = option(DEFAULT_TITLE, "The data set's title, for its card.", "TEXT")
    authors: tuple[str, ...] = option(
        (), "An author, for the card and CITATION.cff: `Family, Given` or a group.", "NAME"
    )
    citation: str | None = option(None, "What to cite, in BibTeX or prose.", "TEXT")
    languages: tuple[str, ...] = option(
        (), "A language for the card; by default the common ones. It drops no skill.", "CODE"
    )
    contact: str | None = option(
        None, "Where appeals and takedowns go: an e-mail or web address.", "ADDRESS"
    )

    def __post_init__(self) -> None:
        check_options(self)
        language_codes(self.languages)
        object.__setattr__(self, "filters", own_filters(self))
        object.__setattr__(self, "judge", own_judge(self) or self.judge)
        if self.max_body < self.min_body:
            raise UsageError(f"max_body must be at least {self.min_body}, not {self.max_body}")
        if self.dedup_threshold and self.dedup in ("none", "exact"):
            raise UsageError(f"dedup_threshold has no effect when dedup is {self.dedup}")
        if not self.utility_weight + self.robustness_weight + self.safety_weight:
            raise UsageError("the weights of utility, robustness and safety cannot all be 0")
        object.__setattr__(self, "where", (self.where or "").strip() or None)
        if asks_llm(self) and self.llm is None:
            raise UsageError(f"the {self.judge} judge needs an endpoint: give --llm-url")


def chosen_judge(settings: Settings) -> str:
    """Name the judge of ours that runs. A judge of the user's own builds on the embedded one."""
    if callable(settings.judge):
        return "embedded"
    return settings.judge or ("llm" if settings.llm else "embedded")


def own_judge(settings: Settings) -> Plugin | None:
    return as_plugin(settings.judge) if callable(settings.judge) else None


def own_filters(settings: Settings) -> tuple[Plugin, ...]:
    return as_filters(settings.filters)


def asks_llm(settings: Settings) -> bool:
    return JUDGES[chosen_judge(settings)].asks_llm


def chosen_model(settings: Settings) -> str:
    return settings.embedding_model or PROFILE_MODELS[settings.profile]


def chosen_weights(settings: Settings) -> Weights:
    facets = settings.utility_weight, settings.robustness_weight, settings.safety_weight
    return Weights(
        *facets, settings.prior_weight, settings.scripts_bonus, settings.references_bonus
    )


DEFAULT_BUDGET = 8_000
"""Tokens for the bodies of a selection."""

DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
