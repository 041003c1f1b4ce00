"""What a statement is about: the skills, some named paths, or something else.

Text is expected in lower case.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from skillmill.rules.license import wording
from skillmill.rules.license.spellings import find_names

SKILLS = (
    r"(?<![a-z])(?:skills?|prompts?|habilidades|compétences)(?![a-z])|技能|提示[词詞]|スキル|스킬"
)
OURS = re.compile(
    rf"{SKILLS}|\b(?:th(?:is|ese|e)|our|all) (?:project|repo(?:sitory)?|plugins?|works?|collection"
    r"|software|materials?|contents?|package|instructions|files?|pack|library)\b"
    r"|\beverything\b"
    r"|\b(?:est[ea]|ce|cette|dieses?) (?:pro[yj]e[ck]?to?|repositor\w+|dépôt|obra|contenido|werk)"
    r"|[本此该該](?:[项項]目|[仓倉][库庫]|作品|插件|工具|[软軟]件|[内內]容|[专專]案)|(?:所有|全部)[内內]容"
    r"|(?:本|この|当)(?:リポジトリ|プロジェクト|プラグイン|ソフトウェア|コンテンツ)"
    r"|[이본] ?(?:프로젝트|저장소)"
    r"|(?:этот|данный) (?:проект|навык|репозиторий)"
)
_THINGS = (
    r"\b(?:third.party|dependenc\w+|libraries|trademarks?|logos?|brand\w*|icons?|fonts?|images?"
    r"|screenshots?|artwork|photos?|videos?|music|sounds?|(?<!training )data(?:sets?|bases?)?"
    r"|weights|outputs?|generated|downloaded|credentials|keys?|upstream|underlying|external"
    r"|linked|referenced|names?|code of conduct)\b"
    r"|第三方|依[赖賴]|商[标標]|[图圖][片标標]|字[体體]|[数數][据據]|[视視][频頻]|素材|生成的"
    r"|サードパーティ|ライブラリ|ロゴ|商標|画像|フォント|データ|アイコン"
)
THINGS = re.compile(_THINGS)
"""What a licence section speaks of besides the work itself."""
_OTHERS = re.compile(
    rf"{_THINGS}|\b(?:tooling|web ?site|server|cli|apps?|apis?|sdk|services?|models?|binar\w+"
    r"|engine|edition|tier|uses|using|wraps|calls?|depends|relies|requires|inspired|previous\w*"
    r"|formerly|earlier|unlike|if)\b|模型|使用了|[调調]用|[网網]站"
)
_SKILLS_TOO = re.compile(
    rf"(?:{SKILLS})(?:,? (?:and|&) |, ?|[、和及与與と])(?!which)"
    r"|(?:\band (?:the |all )?|[、和及与與と] ?)"
    rf"(?:{SKILLS})|^\W*(?:the )?third.party skills?"
)
_NAME = re.compile(
    r"`([^`\s]+)`|(?<![\w./*-])((?:[a-z0-9_.*-]+/)+[a-z0-9_.*-]*)"
    r"|\bthe ([\w-]+) (?:skill|plugin|folder|directory)\b(?! files)"
)
_LISTED = re.compile(rf"(?:{SKILLS}) ?\(([a-z0-9-]+(?:(?:, ?|、| and )+[a-z0-9-]+)+)\)")
_NO_NAME = re.compile(
    r"licen[cs]|copying|notice|readme|terms|\.(?:com|org|io|dev|ai|net)\b|^and/or$|use\b|[^ -~]"
    r"|^(?:entire|whole|agent|claude|full|same|present|root|main|included|bundled|above|skill)$"
    r"|personal|commercial|internal|research|distribut|cop(?:y|ied)|sell|modif"
)
_EXCEPT = re.compile(r"\b(?:except|other than|apart from|besides|excluding)\b|除|以外")


@dataclass(frozen=True, slots=True)
class Subject:
    kind: Literal["skills", "work", "other"]
    """`work` is the project as a whole."""
    names: tuple[str, ...] = ()
    """The paths, or the names of skills, to which it is confined."""


def subject_of(head: str, tail: str = "") -> Subject | None:
    """Read the words before a restriction and, if they name nothing, those after it."""
    for words, others in ((head, _OTHERS), (tail, THINGS)):
        words = _EXCEPT.split(wording.URL.sub(" ", words))[0]
        names = _names(words) if others is _OTHERS else ()
        ours, other = OURS.search(words), others.search(words)
        if other and ours and others is THINGS and ours.start() < other.start():
            other = None
        if names:
            return Subject("skills", names)
        if other and not _SKILLS_TOO.search(words):
            return Subject("other")
        if ours:
            return Subject("skills" if re.search(SKILLS, words) else "work")
    return None


def without_names(words: str) -> str:
    return _NAME.sub(" ", _LISTED.sub(" skills ", words))


def is_named(names: Sequence[str], path: str, bundle: Sequence[str], unseen: int) -> bool:
    """Whether a name means a skill, a folder that holds it or one of its files.

    `unseen` folders lie between the statement and the source, and may have any name.
    """
    home = path.lower().split("/")
    places = [home, *([*home[:-1], *file.lower().split("/")] for file in bundle)]
    for name in names:
        parts = [part for part in name.split("/") if part not in ("", ".", "..", "**")]
        skipped = range(min(unseen, len(parts)) + 1) if "/" in name else (0,)
        if any(_holds(place, parts[skip:]) for place in places for skip in skipped):
            return True
        # In "docx/pdf/xlsx" the slash means "and".
        if len(parts) > 1 and len(home) > 1 and home[-2] in parts and parts[0] not in home[:-2]:
            return True
    return False


def _holds(place: Sequence[str], parts: Sequence[str]) -> bool:
    starts = range(len(place) - len(parts) + 1)
    return any(all(map(fnmatchcase, place[start:], parts)) for start in starts)


def _names(words: str) -> tuple[str, ...]:
    found = [next(filter(None, groups)) for groups in _NAME.findall(words)]
    found += [name for listed in _LISTED.findall(words) for name in re.findall(r"[\w-]+", listed)]
    return tuple(
        name.rstrip(".")
        for name in found
        if not _NO_NAME.search(name) and not any(one.distinctive for one in find_names(name))
    )
