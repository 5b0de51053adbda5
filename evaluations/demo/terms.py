"""Text to the stems that the reranker compares."""

import sqlite3
from functools import lru_cache

from evaluations.demo.search import words

# BM25's document frequencies cannot discount these: "how" and "my" are common in queries and rare in documents.
FUNCTION_WORDS = frozenset(
    words("""
    a about am an and any are as at be been but by can could d did do does for from had has have how i if in into is
    it its ll m me my of on or our re s should so t than that the their them then there these they this those to us
    ve was we were what when where which who why will with would you your
    """)
)


class Stemmer:
    """Borrows SQLite's Porter stemmer, which is only reachable by indexing a word and reading the index back."""

    def __init__(self) -> None:
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute("CREATE VIRTUAL TABLE scratch USING fts5(word, tokenize='porter', content='')")
        self._db.execute("CREATE VIRTUAL TABLE stems USING fts5vocab(scratch, 'row')")
        self._stem = lru_cache(maxsize=200_000)(self._look_up)

    def stems(self, text: str) -> list[str]:
        return [self._stem(word) for word in words(text) if word not in FUNCTION_WORDS]

    def _look_up(self, word: str) -> str:
        self._db.execute("INSERT INTO scratch VALUES (?)", (word,))
        found = self._db.execute("SELECT term FROM stems").fetchall()
        self._db.rollback()
        return found[0][0] if len(found) == 1 else word
