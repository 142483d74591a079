"""The `encoding` argument, and what is refused when it is missing."""

import pytest

POLISH = "zażółć = 1\n".encode("cp1250")


@pytest.mark.parametrize(
    ("encoding", "old", "new"),
    [
        ("windows-1250", "zażółć", "gęślą"),
        ("KOI8-R", "результат", "итог"),
        ("shift_jis", "表示", "ソース"),
        ("gb18030", "结果", "😀显示"),
        ("utf-16be", "語", "😀"),
        ("utf-8", "é", "語"),
    ],
)
def test_a_named_encoding_is_read_and_written(editor, encoding, old, new):
    def saved(word):
        return (f"# {old}\r\n" * 3000 + f"x = '{word}'\r\n# {old}").encode(encoding)

    path = editor.file("a", saved(old))
    read = editor.read(path, f"'{old}'", context_lines=0, encoding=encoding)
    assert read["regions"] == [f"3001\tx = '{old}'"] and "note" not in read
    result = editor.patch(path, f"'{old}'\n", f"'{new}'\n", encoding=encoding)
    assert result["success"] and "note" not in result
    assert path.read_bytes() == saved(new)


def test_a_letter_with_two_codes_keeps_its_own(editor):
    path = editor.file("a", b"\xed\x40 = 1\n")
    assert editor.patch(path, "纊 = 1", "纊 = 2", encoding="shift_jis")["success"]
    assert path.read_bytes() == b"\xed\x40 = 2\n"


def test_without_an_encoding_only_ascii_is_added(editor):
    path = editor.file("a", POLISH)
    read = editor.read(path, "=")
    assert "Windows-1252" in read["note"] and "encoding argument" in read["note"]
    line = read["regions"][0]
    assert "note" not in editor.patch(path, line, line.replace("= 1", "= 2"))
    assert "encoding argument" in editor.patch(path, "2", '"ó"')["error"]
    assert "encoding argument" in editor.batch(("a", "=", "= é +"))["error"]
    assert path.read_bytes() == POLISH.replace(b"1", b"2")

    head = b"<?xml version='1.0' encoding='ISO-8859-1'?>\n"
    for encoding in ("latin1", "utf-8"):
        path = editor.file("a.xml", head + b"size")
        assert "declares an encoding" in editor.patch(path, "size", "Größe")["error"]
        assert editor.patch(path, "size", "Größe", encoding=encoding)["success"]
        assert path.read_bytes() == head + "Größe".encode(encoding)


def test_an_encoding_that_does_not_fit_is_refused(editor):
    for content, replace, encoding, words in [
        (POLISH, "à", "windows-1250", "has no 'à'"),
        (b"x = 1\n", "¥", "shift_jis", "has no '¥'"),
        (POLISH, "2", "utf-8", "not in UTF-8"),
        (b"x = 1\n", "2", "utf-16", "not in UTF-16LE"),
        (b"\xef\xbb\xbfx = 1\n", "2", "windows-1250", "byte-order mark"),
        (POLISH, "2", "polish", '"polish" is not supported'),
        (POLISH, "2", "iso-2022-jp", "is not supported"),
        (POLISH, "2", 1250, "encoding must be a string"),
    ]:
        path = editor.file("a", content)
        assert words in editor.patch(path, "1", replace, encoding=encoding)["error"]
        assert path.read_bytes() == content


def test_each_file_of_a_batch_has_one_encoding(editor):
    a, b = editor.file("a", POLISH), editor.file("b", "x = 1\n")
    edits = editor.edits(("a", "zażółć", "żółw"), ("b", "x", "я"), ("./a", "1", "ł"))["edits"]
    edits[1]["encoding"] = edits[2]["encoding"] = "koi8-r"
    request = {"edits": edits, "encoding": "cp1250"}
    assert "another encoding" in editor.call("batch", request)["error"]
    del edits[2]["encoding"]
    assert editor.call("batch", request)["success"]
    assert (a.read_text("cp1250"), b.read_text("koi8-r")) == ("żółw = ł\n", "я = 1\n")
