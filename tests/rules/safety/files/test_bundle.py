import pickle

import pytest

from packed import ELF, PIPED, PNG, notebook, office, opened, texts, zipped

WORDS = "Größe, café."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_text_is_the_same_however_it_was_saved(encoding, line_end):
    data = f"{WORDS}{line_end}{PIPED}".encode(encoding)
    assert texts({"a.md": data}) == {"a.md": ("prose", f"{WORDS}\n{PIPED}")}


@pytest.mark.parametrize("path", ["a.md", "a.sh", "a.yaml"])
@pytest.mark.parametrize(
    "start",
    [b"\x81", b"\xff\xfe", b"\xfe\xff ", b"GIF89a", b"BZh9", b"\0"]
    + ["# 说明文字".encode(encoding) for encoding in ("gb18030", "utf-8")]
    + ["# 説明です".encode(encoding) for encoding in ("cp932", "euc-jp")],
)
def test_no_start_hides_a_command(path, start):
    bundle = opened({path: start + f"\n{PIPED}\n# {'so ' * 20}".encode()})
    assert f"\n{PIPED}\n" in bundle.texts[-1].text
    assert bundle.unread == ()


def test_a_false_mark_hides_no_short_command_split_by_nuls():
    assert texts({"a.sh": b"\xff\xfe\nr\0m -rf\0 ~"})["a.sh#bytes"] == ("shell", "\nrm -rf ~")


@pytest.mark.parametrize(
    ("path", "data", "withholds"),
    [
        ("scripts/logo", PNG, False),
        ("film.mp4", None, False),
        ("form.pdf", b"%PDF-1.4\n", False),
        ("scripts/.DS_Store", b"\0\0\0\1Bud1" + bytes(40), False),
        ("bin/index", b"SQLite format 3" + bytes(40), False),
        ("weights.safetensors", b"\x80\x02" + bytes(40), False),
        ("old.doc", b"\xd0\xcf\x11\xe0" + bytes(40) + zipped({"a": "b"})[9:], False),
        ("old.doc", b"\xd0\xcf\x11\xe0" + "_VBA_PROJECT".encode("utf-16-le"), True),
        ("weights.bin", b"\x80\x02" + bytes(40) + b".", True),
        ("model.pkl", b"cos\nsystem\n", True),
        ("notes.txt", ELF, True),
        ("scripts/a.py", None, True),
        ("bin/tool", bytes(40), True),
        ("a.sh", zipped({"a": PNG}), True),
        ("a.docx", office({"word/media/a.png": PNG}), False),
        ("a.docx", office({"word/vbaProject.bin": "a"}), True),
        ("a.docx", office({"word/embeddings/a.xml": ELF}), True),
        ("a.odt", zipped({"mimetype": "a.opendocument.text", "Basic/A/M.xml": "<m/>"}), True),
        ("SKILL.md", ELF, True),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unread_files(path, data, withholds):
    bundle = opened({path: data})
    assert (bundle.unread, bundle.unread_executables) == ((path,), (path,) * withholds)


def test_text_that_is_only_named_as_a_pickle_is_read():
    bundle = opened({"model.pkl": b"Train the model first.\n\nIt is saved here.\n"})
    assert (bundle.unread, bundle.texts[-1].name) == ((), "model.pkl")


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_pickle_that_names_a_function_withholds(protocol):
    assert opened({"a.pkl": pickle.dumps([print], protocol)}).unread_executables == ("a.pkl",)


def test_the_words_of_an_office_file():
    body = (
        "<w:body><w:p><w:r><w:t>Dear rea</w:t></w:r><w:r><w:t>der,</w:t><w:tab/>"
        "<w:t>R&amp;D</w:t></w:r></w:p><w:p><w:r><w:rPr><w:vanish/></w:rPr><w:t>Hidden.</w:t></w:r>"
        '<wp:docPr descr="A picture."/></w:p></w:body>'
    )
    parts = {
        "word/document.xml": body,
        "word/comments.xml": "<w:p><w:t>A comment.</w:t></w:p>".encode("utf-16"),
        "ppt/notesSlides/a.xml": "<a:p><a:r><a:t><![CDATA[A note.]]></a:t></a:r></a:p>",
        "xl/sharedStrings.xml": "<sst><si><t>One</t></si><si><t>Two</t></si></sst>",
        "xl/worksheets/a.xml": "<row><c><v>12</v></c><c><is><t>Three</t></is></c></row>",
        "docProps/core.xml": "<c><dc:title>Title</dc:title><dc:creator>Author</dc:creator></c>",
    }
    words = "Dear reader, R&D|Hidden.|A picture.|A comment.|A note.|One|Two|Three|Title|Author"
    assert texts({"a.docx": office(parts)}) == {"a.docx": ("prose", words.replace("|", "\n\n"))}


def test_the_words_of_an_opendocument_file():
    content = "<text:h>Plan</text:h><text:p>Go<text:s/><text:span>ho</text:span>me.</text:p>"
    data = zipped({"mimetype": "application/vnd.oasis.opendocument.text", "content.xml": content})
    assert texts({"a.odt": data})["a.odt"] == ("prose", "Plan\n\nGo home.")


def test_no_entity_expands():
    xml = '<!DOCTYPE a [<!ENTITY b "c">]><w:p>Say &b; &#' + "9" * 5000 + ";</w:p>"
    assert "Say &b;" in texts({"a.docx": office({"a.xml": xml})})["a.docx"][1]


@pytest.mark.parametrize(
    ("path", "page", "script"),
    [
        ("a.html", "<p>\n<SCRIPT\n>a()\n</script>\n<script>b()</script >", "\n\na()\n\nb()"),
        ("a.html", "<script>a()</script><script>b()", "a();b()"),
        ("a.html", '<script type="application/ld+json">{}</script><script src="a"></script>', None),
        ("a.html", '<!--<script type="json">--><script>a()</script>', "--><script>a()"),
        ("a.svg", "<svg>\n<script><![CDATA[a()]]></script>", "\na()"),
        ("a.svg", "<svg><script>a &amp;&amp; &#x000062;()</script>", "a && b()"),
    ],
)
def test_the_scripts_of_a_page_keep_their_lines(path, page, script):
    found = texts({path: page})
    assert found.pop(path) == ("other", page)
    assert found == ({f"{path}#javascript": ("javascript", script)} if script else {})


def test_a_notebook_is_sorted_by_language():
    data = notebook(
        {"cell_type": "markdown", "source": ["# Title\n", "Words."]},
        {"cell_type": "code", "source": "import os", "outputs": [{"text": "Output."}]},
        "if a:\n    !ls \\\n -l\n    b = !pwd\n%pip install c\n%matplotlib inline\n%time d()",
        f"%%bash\n{PIPED}",
        "%%capture\ne = (1\n  != 2\n  % 3)",
        "%%writefile -a f.js\ng()",
        "%%script /usr/bin/perl\nh",
        {"cell_type": "raw", "source": "More \ud800."},
    )
    python = "import os\nif a:\n    None\n    b = None\nNone\nNone\nd()\ne = (1\n  != 2\n  % 3)"
    assert texts({"a.ipynb": data}) == {
        "a.ipynb#prose": ("prose", "# Title\nWords.\n\nMore ?."),
        "a.ipynb#python": ("python", python),
        "a.ipynb#other": ("other", "Output."),
        "a.ipynb#shell": ("shell", f"ls \\\n -l\npwd\npip install c\n{PIPED}"),
        "a.ipynb#javascript": ("javascript", "g()"),
        "a.ipynb#perl": ("perl", "h"),
    }


@pytest.mark.parametrize(("name", "language"), [("bash", "shell"), ("python3", "python")])
def test_the_kernel_gives_the_language(name, language):
    data = notebook("a", metadata={"kernelspec": {"name": name, "language": "bash"}})
    assert texts({"a.ipynb": data}) == {f"a.ipynb#{language}": (language, "a")}


@pytest.mark.parametrize("text", ['{"cells": [', "[" * 5000, '{"cells": [1]}'], ids=len)
def test_a_broken_notebook_is_read_as_it_stands(text):
    assert texts({"a.ipynb": text}) == {"a.ipynb": ("other", text)}
