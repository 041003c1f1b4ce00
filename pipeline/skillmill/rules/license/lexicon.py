"""The words of which terms of use are made, by the part that each plays."""

from typing import NamedTuple


class Words(NamedTuple):
    spaced: str
    """Whole words in lower case, in languages that part them with spaces."""
    spaceless: str = ""
    """Chinese, Japanese and Korean."""


_THIS = (
    r"(?:this|these|our|my|dies\w+|ces?|cette|est[ae]s?|d?es[st][ae]|quest[aoe]|deze"
    r"|данн\w+|эт\w+)"
)
_SKILL = r"(?:skills?|prompts|habilidad\w*|compétences?|навык\w*)"
_WORK = (
    r"(?:repo\w*|pro[jy]e\w+|plugins?|pack|package|collection|bundle|library|(?:tool)?kit|software"
    r"|materia\w+|conten\w+|work|workflows?|playbook|guide|do[ck]ument[os]?|instructions|prompt"
    r"|framework|method\w*|product|tool|anleitung|inhalte?|dépôt|проект\w*|материал\w*)"
)

# The first part that fits a word takes it.
PARTS = {
    "work": Words(
        rf"(?:{_THIS}(?: \w+)?|the|all) {_SKILL}(?: (?:{_WORK}|files|texts?))?|^skills"
        rf"|{_THIS} {_WORK}",
        r"[本此该該] ?(?:技能包?|skills?|[项項]目|[仓倉][库庫]|作品|插件|工具|[软軟]件"
        r"|[内內]容|文[档檔]|[资資]料|提示[词詞]|教程|[专專]案)"
        r"|(?:本|この|当) ?(?:スキル|skill|リポジトリ|プロジェクト|プラグイン|資料|文書"
        r"|コンテンツ|プロンプト|ツール|教材)|[이본] ?(?:스킬|프로젝트|저장소|자료|문서)",
    ),
    "closed": Words(
        r"confiden[tc]i[ae]l\w?|propriet(?:ary|ari[ao])"
        r"|nda|trade secrets?|closed.source|vertraulich"
        r"|not (?:open.source|free software)"
        r"|under a (?:commercial|paid) licen[cs]e"
        r"|free for (?:personal|non.?commercial) use\.|non.?commercial licen[cs]e"
        r"|polyform(?: \w+)?|all rights (?:to|in)|конфиденциальн\w+",
        r"(?:商[业業])?[机機]密|商[业業]秘密|[内內]部[资資]料|注意保密|付[费費][内內]容|社外秘|部外秘|대외비",
    ),
    "no": Words(
        r"(?:may|must|can|shall|should|do) ?(?:not|never)|(?:can|don|mustn)'t|^never|no|nobody"
        r"|not (?:allowed|permitted|authori[sz]ed|licen[cs]ed|intended|meant|for|to)|refrain"
        r"|(?:aren|isn)'t (?:allowed|permitted|meant|intended)"
        r"|prohibit\w*|forbid\w*|disallowed|banned"
        r"|violat(?:es|ion of) (?:our|the|these) terms"
        r"|nicht|niet|^keine?|verbo\w+n|untersagt|ne|interdit\w*|não|non(?!.?comm)|pro[h]?ibid\w+"
        r"|vietat\w|vedad\w|запрещ\w+|нельзя",
        r"禁止|[严嚴]禁|不得|不可以?|不能|不允[许許]|不要|[请請]?勿|[谢謝拒][绝絕]|禁じ|できません|遠慮|お断り"
        r"|ないで|やめ|控え|認め(?:てい|られ)?ません|금지|불가|수 없|마세요",
    ),
    "only": Words(
        r"only|solely|exclusiv\w+|other than"
        r"|(?:restricted|limited|reserved) (?:to|for)|nur|ausschließlich"
        r"|uniquement|réservée?s?|s[oó]lo|apenas|somente|только|исключительно",
        r"[仅僅只][供限能可]?[于於]?|[专專][供用属]"
        r"|限定|に?限[りる]|のみ|の範囲|専用|전용|으?로만|에 한",
    ),
    "few": Words(
        r"intern(?:al(?:ly)?|[eo]n?)|personal|pessoal|personnel|privat\w+|non.?commercial(?:ly)?"
        r"|employees?|staff|customers?|clients?|subscribers?|purchasers?|buyers?|licensees?"
        r"|members?|students?|patrons|partners|supporters|sponsors|use within"
        r"|research|academic|evaluation|mitarbeiter\w*|kunden"
        r"|alu[mn]+os|clientes|empleados|внутренн\w+|личн\w+|некоммерческ\w+",
        r"[内內]部|[个個]人|非商[业業用]性?|非営利|[学學][员員]|[会會][员員]|[员員]工|付[费費]|社[内員]|購入者|受講[生者]"
        r"|사내|내부|개인적?|비상업적|구매자|수강생|회원|임직원",
    ),
    "trade": Words(
        r"(?:re-?|ri)?distribu\w+|(?:re-?)?(?:sell(?:ing)?|sold|sale)|sub-?licens\w+|moneti[sz]\w+"
        r"|re-?(?:publi|post|packag|upload|host|brand)\w*|com+er[cz]ia\w+|profit|kommerziell\w*"
        r"|weiter(?:g|ver)\w+|verkauf\w*|verspreid|(?:re)?ven[dt](?:[ae]|er|re|u|id[oa])e?s?"
        r"|diffus\w+|распростран\w+|(?:пере)?прода\w+|коммерческ\w+",
        r"商用|商[业業]化?|[盈营營牟]利|[转轉倒][载載售卖賣]|出售|售[卖賣]|[贩販][卖売]|分[发發]|[传傳]播|搬[运運]"
        r"|外[传傳泄洩]|営利|[配頒]布|転[載売]|배포|판매|전재|상업적",
    ),
    "pass": Words(
        r"shar(?:e|ed|ing)|cop(?:y|ied|ying)|reproduc\w+|publish\w*|disclos\w+|forward\w*|leave"
        r"|pass(?:ed)?(?: it| them)? on|circulat\w+|(?:upload|post|transfer|leak)(?:r?ed|r?ing)?"
        r"|compart\w+|partag\w+|copi[ae]r|divulg\w+|kopier\w+|veröffentlich\w+|копир\w+|переда\w+",
        r"分享|共[享有]|[复複][制製]|[转轉][发發]|公[开開]|泄露|譲渡|持ち出し|공유|복제|유출",
    ),
    "outside": Words(
        r"(?:outside|beyond|außerhalb|fuera|fora)\b[^,;.]{0,40}?(?=$|[,;.]| is | are )"
        r"|(?:third|external).part\w+|external(?:ly)?|public(?:ly)?|others|anyone|elsewhere|company"
        r"|organi[sz]ation|dritte\w?|terce\w+|tiers",
        r"第三[方者]|[对對]外|外部|他人|社外|외부|제3자",
    ),
    "leave": Words(
        r"permission|consent|approval|authori[sz]ation|unauthori[sz]ed|licen[cs](?:e|ing)|agreement"
        r"|genehmigung|zustimmung|autori[sz]a\w+|permiso|разрешения",
        r"授[权權]|[许許]可|同意|許諾|無断|擅自|무단|허가|허락",
    ),
    "need": Words(
        r"requires?d?|needs?|subject to|contact|obtain|buy|purchase|ask",
        r"[需须須]要?|[联聯][系繫]|必要|필요",
    ),
    "article": Words(r"the|an?|any|all|its|our|my"),
    # These add nothing to what is forbidden, or of what.
    "plain": Words(
        r"i|we|you|your|me|us|it|this|them|is|are|be|been|may|can|must|remains?|and|or|nor|of|in|to"
        r"|for|by|with(?:in|out)?|on|at|from|under|as|via|here\w*|please|note|notice|warning"
        r"|important|strictly|expressly|express|explicit|prior|written|intended|provided|available"
        r"|licen[cs]ed|granted|given?|us(?:e|ed|age|ing)|access|purposes?|whole|parts?|form|means"
        r"|medium|way|kind|contents?|modif\w+|adapt\w*|derivative|works|versions?|copies|authors?"
        r"|owners?|paying|paid|active|current|enrolled|registered|authori[sz]ed|property|belongs?"
        r"|rights?|reserved|copyright|inc|ltd|llc|corp|gmbh|otherwise|separate|classification|s"
        r"|restricted|files?|these|if|want|wish|plan|first|was|were|has|have|also|that|their|own"
        r"|contains?|information|products|marketplaces?|platforms?|free(?= for)"
        r"|der|die|das|den|ist|sind|für|und|oder|ohne|darf|dürfen|werden|gebrauch|nutzung|bestimmt"
        r"|gestattet|erlaubt|mag|worden|l[aeo]s?|el|est[aá]?|es|et|ou|à|une?|d[eu]|il|pas|peut|être"
        r"|toute?|sans|utilisation|uso|para|queda|se|permite|puede|pode|può|ser|essere|[eéèoy]|sin"
        r"|con|com|por|par|pour|avec|mit|von|zu|sem"
        r"|для|и|или|без|использовани\w|предназначен\w*",
        r"使用|用途|用[于於作]|目的|任何|形式|未[经經]|作者|本人|方式|[书書]面|二次|[学學][习習]|研究|交流|公司|[内內]容|修改|[获獲取][取得]"
        r"|[进進]行|用[户戶]|所有|版[权權]|利用|可能|改変|打包|原[创創]|使い"
        r"|[的为為是或及和与與请請再者之以将將也均如先若切把被在向对對]|[\u3041-\u309f]"
        r"|사용|이용|용도|목적|합니다|입니다|됩니다|습니다|이며|없이|으로|[은는이가을를의및재할로에]",
    ),
}
