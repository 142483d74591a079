"""Hermes's optional extension with a tokenizer for Chinese, Japanese and Korean.

The daemon loads no foreign code. It has a tokenizer of its own under the same name
(src/state/sqlite/cjk.rs), which may stand in only if the two make the same tokens: an index that
is written with one and updated with another is corrupt.
"""

import contextlib
import sqlite3
from typing import Any

# Each script that is indexed in pairs, some that are not, and the places where they meet.
SAMPLE = (
    "캘린더 ᄀᄁᄂ ㄱㄴㄷ API项目管理v2 㐀㐁㐂 \uf900\uf901\uf902 "
    "𠀀𠀁𠀂 かなカナㇰ 日 Café ㄅㄆㄇ ｶﾅｶ ภาษา"
)
TOKENS = (
    "캘린 린더 ᄀᄁ ᄁᄂ ㄱㄴ ㄴㄷ api 项目 目管 管理 v2 㐀㐁 㐁㐂 \uf900\uf901 \uf901\uf902 "
    "𠀀𠀁 𠀁𠀂 かな なカ カナ ナㇰ 日 cafe ㄅㄆㄇ ｶﾅｶ ภาษา"
)
_WHAT_IS_DEFINED = """
    SELECT name FROM pragma_function_list UNION ALL SELECT name FROM pragma_collation_list
    UNION ALL SELECT name FROM pragma_module_list WHERE name NOT LIKE 'pragma%' ORDER BY 1
"""


def daemon_stands_in_for(path: Any, **options: Any) -> bool:
    """Whether the extension at ``path`` adds this tokenizer, and nothing else that SQL can name."""
    try:
        with contextlib.closing(sqlite3.Connection(":memory:")) as scratch:
            before = scratch.execute(_WHAT_IS_DEFINED).fetchall()
            scratch.enable_load_extension(True)
            scratch.load_extension(path, **options)
            is_alone = scratch.execute(_WHAT_IS_DEFINED).fetchall() == before
            return is_alone and tokens_of_sample(scratch) == TOKENS
    except (sqlite3.Error, AttributeError):  # some Pythons are built without extensions
        return False


def tokens_of_sample(connection: sqlite3.Connection) -> str:
    connection.executescript("""
        CREATE VIRTUAL TABLE temp.sample USING fts5(text, tokenize = 'cjk_unicode61');
        CREATE VIRTUAL TABLE temp.tokens USING fts5vocab(sample, instance);
    """)
    connection.execute("INSERT INTO sample VALUES (?)", (SAMPLE,))
    return " ".join(row[0] for row in connection.execute("SELECT term FROM tokens ORDER BY offset"))
