"""A small corpus on distinct subjects, for the tests of search and of its evaluation."""

import json

import skillmill
from support import prose, write_registry, write_skill

# Name: the description, and a paragraph of the body in other words.
SKILLS = {
    "pdf-tables": (
        "Extract tables from PDF documents into rows and columns.",
        "Open the PDF with pdfplumber, find the ruling lines on each page, and merge tables that "
        "continue over a page break.",
    ),
    "spreadsheet-formulas": (
        "Create and edit Excel workbooks with formulas, pivot tables and charts.",
        "Load the xlsx file with openpyxl, write live formulas in place of pasted values, and "
        "recalculate so that Excel shows no errors.",
    ),
    "slow-queries": (
        "Speed up slow PostgreSQL queries by reading plans and adding indexes.",
        "Run EXPLAIN ANALYZE, look for sequential scans, and create partial indexes concurrently "
        "so that queries keep being served.",
    ),
    "video-captions": (
        "Transcribe a video and burn subtitles into it with ffmpeg.",
        "Pull the audio track out of the video, run speech recognition, and keep the subtitles "
        "under forty characters a line.",
    ),
    "sourdough": (
        "Bake sourdough bread, from feeding the starter to scoring the loaf.",
        "Fold the dough four times, proof it overnight in the fridge, and bake the loaf in a "
        "covered iron pot.",
    ),
    "git-bisect": (
        "Find the commit that introduced a regression with git bisect.",
        "Mark one good commit and one bad, then let git run a script that exits with an error "
        "whenever the bug shows.",
    ),
    "orbit-transfer": (
        "Plan satellite orbit transfers and compute their delta-v.",
        "A Hohmann manoeuvre takes two burns, and raises a circular orbit for less delta-v than "
        "any other unless the radii differ hugely.",
    ),
    "lease-review": (
        "Review a residential lease for clauses that are unfair to the tenant.",
        "Read what the lease says of the deposit, repairs and notice, and tell the tenant which "
        "terms a court would strike out.",
    ),
    "image-resize": (
        "Resize, crop and compress photos in bulk.",
        "Strip metadata from the photos, keep the aspect ratio when you resize, and prefer WebP "
        "for pages that must load quickly.",
    ),
    "tls-certificates": (
        "Issue and renew TLS certificates for a web server.",
        "Prove control of the domain through ACME, install the whole chain on the server, and "
        "renew thirty days before expiry.",
    ),
    "fapiao": (
        "整理增值税发票并生成报销单，适用于每月的差旅费用报销。",
        "核对发票号码和金额，按日期排序。",
    ),
    "gijiroku": (
        "会議の録音から議事録を作成し、決定事項をまとめます。",
        "担当者と期限を必ず書きます。",
    ),
}
LOGO = b"\x89PNG\r\n\x1a\n\x00\xff\xfe"
REFERENCE = "Ruling lines — wide and narrow.\r\n" * 2000


def write_corpus(root):
    for name, (description, paragraph) in SKILLS.items():
        files = {"references/lines.md": REFERENCE, "logo.png": LOGO} if name == "pdf-tables" else {}
        write_skill(
            root / "main" / name,
            description=description,
            body=f"# {name}\n\n{paragraph}\n\n{prose(name)}",
            files=files,
            license="Apache-2.0" if name == "slow-queries" else "MIT",
        )
    # One namesake that is no copy, one exact copy, and one skill that the filter drops.
    write_skill(
        root / "other" / "pdf-tables--latex",
        name="pdf-tables",
        description="Typeset a price list for print: lay out long tables in LaTeX, and compile.",
        body=prose("latex"),
        license="MIT OR Apache-2.0",
    )
    copied = root / "other" / "bread" / "SKILL.md"
    copied.parent.mkdir()
    copied.write_bytes((root / "main" / "sourdough" / "SKILL.md").read_bytes())
    write_skill(root / "other" / "stub", body="Too short.", files={"notes.md": "withheld words"})
    repos = {"main": root / "main", "other": root / "other"}
    return write_registry(root / "registry.yaml", repos, {"main": "vendor"})


def shared_warehouse(tmp_path_factory):
    """Built once for every folder of tests that asks."""
    root = tmp_path_factory.getbasetemp() / "search"
    if not root.exists():
        skillmill.build(registry=write_corpus(root), warehouse=root / "warehouse", workers=1)
    return root / "warehouse"


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path
