"""What a build decides by. Declared once, and checked before any work starts."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from skillmill.core.errors import UsageError

LicensePolicy = Literal["permissive", "osi", "any"]
MaxRisk = Literal["caution", "suspect"]
ScanScope = Literal["judged", "all"]
Profile = Literal["default", "paper"]
Device = Literal["auto", "cpu", "cuda"]

PROFILE_MODELS: dict[Profile, str] = {
    "default": "Xenova/all-MiniLM-L6-v2",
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

    url: str
    model: str | None = None
    """None takes the only model that the endpoint lists."""
    context_tokens: int = 16_384
    concurrency: int = 8
    requests_per_minute: int | None = None
    budget_tokens: int | None = None
    """The most that one run may spend; cached replies are free."""
    timeout_seconds: float = 300

    def __post_init__(self) -> None:
        if not self.url.startswith(("http://", "https://")):
            raise UsageError("the LLM's URL must start with http:// or https://")
        _at_least("the LLM's context", self.context_tokens, 2048)
        _at_least("the LLM's concurrency", self.concurrency, 1)
        _at_least("the LLM's requests per minute", self.requests_per_minute, 1)
        _at_least("the LLM's budget", self.budget_tokens, 0)


@dataclass(frozen=True, kw_only=True)
class LicenseOverride:
    """The user's own ruling on one skill's licence, recorded with the release."""

    repo: str
    path: str
    license: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything besides the sources that decides a release's rows."""

    min_body: int = 300
    max_body: int = 50_000
    min_description: int = 20
    license_policy: LicensePolicy = "permissive"
    allow_licenses: tuple[str, ...] = ()
    deny_licenses: tuple[str, ...] = ()
    license_overrides: tuple[LicenseOverride, ...] = ()
    readme_licenses: bool = True
    """Whether a README's licence section may license a skill that has no other evidence."""
    deny: tuple[str, ...] = ()
    """Takedowns, each written as a line of a deny file."""
    judge: str | None = None
    """None is the LLM when there is one, else the embedded judge."""
    judge_weights: str | None = None
    """A file written by `skillmill train judge`, in place of the shipped weights."""
    max_risk: MaxRisk = "suspect"
    """The highest risk that is released."""
    scan: ScanScope = "judged"
    """`all` also scans the skills that are dropped before the judge, with no LLM."""
    llm: LLM | None = None
    profile: Profile = "default"
    embedding_model: str | None = None
    """A hub name or a folder, in place of the profile's model."""
    device: Device = "auto"
    allow_empty: bool = False
    """Let a release with no skills replace a good one, though sources or judgments failed."""

    def __post_init__(self) -> None:
        _at_least("min_body", self.min_body, 0)
        _at_least("max_body", self.max_body, self.min_body)
        _at_least("min_description", self.min_description, 0)
        _one_of("license_policy", self.license_policy, get_args(LicensePolicy))
        _one_of("judge", self.judge or "embedded", JUDGES)
        _one_of("max_risk", self.max_risk, get_args(MaxRisk))
        _one_of("scan", self.scan, get_args(ScanScope))
        _one_of("profile", self.profile, get_args(Profile))
        _one_of("device", self.device, get_args(Device))
        for name in ("allow_licenses", "deny_licenses", "license_overrides", "deny"):
            values = getattr(self, name)
            object.__setattr__(self, name, (values,) if isinstance(values, str) else tuple(values))
        if asks_llm(self) and self.llm is None:
            raise UsageError(f"the {self.judge} judge needs an endpoint: give --llm-url")


def chosen_judge(settings: Settings) -> str:
    return settings.judge or ("llm" if settings.llm else "embedded")


def asks_llm(settings: Settings) -> bool:
    return JUDGES[chosen_judge(settings)].asks_llm


def chosen_model(settings: Settings) -> str:
    return settings.embedding_model or PROFILE_MODELS[settings.profile]


def _at_least(name: str, value: int | None, floor: int) -> None:
    if value is not None and value < floor:
        raise UsageError(f"{name} must be at least {floor}, not {value}")


def _one_of(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


DEFAULT_BUDGET = 8_000
"""Tokens for the bodies of a selection."""

DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
