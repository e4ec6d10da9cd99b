"""What is read from a SQL file without running it."""

import random
import re

import pytest

from barca_core.plugin.parsers import Invalid
from barca_core.testing.parsers import ParserSuite
from barca_sqlfiles.header import read_header
from barca_sqlfiles.outline import QueryReader
from barca_sqlfiles.parser import SqlParser

# Keywords are in capitals, and nothing else is.
QUERIES = [
    "SELECT a , SUM ( b ) AS total FROM t LEFT JOIN u USING ( a ) WHERE b IS NOT NULL GROUP BY ALL ORDER BY 1 DESC",
    "WITH RECURSIVE n AS ( SELECT 1 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 3 ) FROM n",
    "SELECT CAST ( a AS DOUBLE ) AS x , b :: TEXT AS y , TRUE AS z FROM t WHERE d < CURRENT_DATE - INTERVAL 1 DAY",
    "SELECT EXTRACT ( YEAR FROM d ) AS y , DATE '2024-01-01' AS e , CASE WHEN a THEN 1 END AS c FROM t",
    "SELECT ROW_NUMBER ( ) OVER ( PARTITION BY a ) AS r , COALESCE ( a , 1 ) AS c FROM t QUALIFY r = 1 LIMIT 5",
    "PIVOT t ON a , b USING SUM ( c ) GROUP BY d",
]


class TestConformance(ParserSuite):
    parser = SqlParser
    path = "total.sql"
    source = "-- @asset(tags=['é'])\nselect 1 + 2 as total\n"
    same_meaning = "/* The total.\n * @asset\n */\nSELECT 1+2\n  AS total; -- three"
    other_meaning = "-- @asset\nselect 1 + 2 as Total"
    mistaken = "-- @asset\n-- ééééééééé\nselect 1 from from\n\n\nx"
    mistaken_line = 3


@pytest.fixture(scope="module")
def outline():
    reader = QueryReader()
    yield lambda text: reader.outline(text, 1)
    reader.close()


@pytest.mark.parametrize("query", QUERIES)
def test_layout_comments_and_the_case_of_keywords_leave_the_digest(outline, query):
    chance, wanted = random.Random(query), outline(query).digest
    for _ in range(20):
        words = [
            chance.choice([word, word.lower(), word.title()]) if word.isupper() else word for word in query.split()
        ]
        text = "".join(word + chance.choice([" ", "\n\t", " /* from é */ ", " -- it's\n"]) for word in words)
        assert outline(text).digest == wanted, text


@pytest.mark.parametrize("query", QUERIES)
def test_any_other_name_or_number_changes_the_digest(outline, query):
    edits = [query[: each.end()] + "0" + query[each.end() :] for each in re.finditer(r"\b(?:[a-z]+|\d)\b", query)]
    assert len({outline(text).digest for text in [query, *edits]}) == len(edits) + 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("select 1 as a", "select 1 as A"),
        ("select 'a' as x", "select 'A' as x"),
        ("select 1.0 as x", "select 1.00 as x"),
        ("select current_date", "select CURRENT_DATE"),
        ("select struct_pack(ab) as s from t", "select struct_pack(Ab) as s from t"),
        ("select null::struct(a int) as s", "select null::struct(A int) as s"),
        ("from 'a.csv'", "from 'A.csv'"),
        ("pivot t on a", "pivot t on a in (null)"),
    ],
)
def test_what_can_show_in_the_result_counts(outline, one, other):
    assert outline(one).digest != outline(other).digest


@pytest.mark.parametrize(
    ("query", "tables"),
    [
        ("from Orders, ORDERS, 'data/x.csv', read_csv('y'), \"p.py:a b\"", ["orders", "p.py:a b"]),
        ("with A as (from b), c as (from a) from c, d", ["b", "d"]),
        ("with orders as (from orders) from orders", ["orders"]),
        ("from (with a as (select 1) from a), a", ["a"]),
        ("with recursive a as (from b union all from a) from a", ["b"]),
        ("select (select 1 from a) from b where x in (from c) union from d", ["a", "b", "c", "d"]),
        ("with p as (pivot a on x, y in (1), f(z, 1)) from p join b on p.x = b.x, c -- end", ["a", "b", "c"]),
        ("select 'é' || ' from a' -- from b", []),
    ],
)
def test_tables_that_are_no_cte_in_scope_are_nodes(outline, query, tables):
    assert sorted(outline(query).tables) == tables


@pytest.mark.parametrize(
    ("query", "line", "said"),
    [
        ("select 1; select 2", 1, "2 queries"),
        ("select 1,\n?", 2, "has no name"),
        ("-- nothing", 1, "no queries"),
        ("copy (select 1) to 'x.csv'", 1, "not a query"),
        ("select 'é'\nfrom raw.orders", 2, "'raw.orders' names a schema"),
        ("select\n1 +\n\n", 2, "syntax error"),
        ("select\n'\0'", 2, "NUL"),
    ],
)
def test_a_mistake_has_its_line(outline, query, line, said):
    with pytest.raises(Invalid) as raised:
        outline(query)
    assert (raised.value.line, said in raised.value.message) == (line, True), raised.value.message


def test_decorators_may_span_lines_among_prose():
    text = (
        "\n-- It's ours (mostly.\n-- @author Ada\n--@asset(\n--   tags=[')'],\n-- )\n-- More.\n-- @sink('a')\nselect 1"
    )
    header = read_header(text)
    assert (header.decorators.rstrip(), header.line, header.query_line) == (
        "@asset(\ntags=[')'],\n)\n\n@sink('a')",
        4,
        9,
    )


@pytest.mark.parametrize("text", ["select 1\n-- @asset", "-- see @asset\nselect 1", "-- @assets\n", "{{ config() }}"])
def test_other_files_declare_nothing(text):
    assert read_header(text) is None
