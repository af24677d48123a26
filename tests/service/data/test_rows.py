"""No row of a text file is lost or invented: headers, indexes, quotes, spaces and totals."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from riskmin.service.errors import InvalidInput
from tests.support.needs import needs

SEEDED = settings(max_examples=60, deadline=None, derandomize=True, database=None)
CITIES = {"size": [1.5, -2.25, 30.0], "city": ["New York", "Rome", "San Jose"], "count": [1200, 7, 15]}
MESSAGES = [
    ("spam", "win a prize now"),
    ("ham", "see you at six"),
    ("ham", "ok"),
    ("spam", "claim your free holiday today!"),
    ("ham", "are we still on for lunch?"),
]


def content(table):
    def cells(name, kind):
        if kind == "number":
            return [None if np.isnan(each) else each for each in table.numbers(name).tolist()]
        return table.text(name).to_pylist()

    return {name: cells(name, kind) for name, kind, _ in table.columns}


def rows(table):
    return list(zip(*content(table).values(), strict=True))


def codes(table):
    return [each.code for each in table.warnings]


def tabbed(lines):
    return "".join("\t".join(line) + "\n" for line in lines)


@pytest.mark.parametrize(
    "lines",
    [
        MESSAGES[:2],
        MESSAGES,
        MESSAGES[2:] + MESSAGES[:2],
        [line[::-1] for line in MESSAGES],
        [("rare", "this label never comes again"), *MESSAGES],
        [("red",), ("blue",), ("blue",), ("red",)] * 6,
        [("2024-01-05", "red"), ("2024-01-06", "blue"), ("2024-02-11", "green")],
        [("正面", "这部电影很好看。"), ("负面", "太无聊了。"), ("负面", "不推荐。")],
    ],
)
def test_text_without_a_header_keeps_its_first_row(upload, lines):
    table = upload(tabbed(lines))
    assert rows(table) == lines and "header_guessed" in codes(table)
    assert rows(upload(tabbed(lines), header=True)) == lines[1:]


@pytest.mark.parametrize(
    "header", [("label", "text"), ("v1", "v2"), ("y", "Sent"), ("Kind of message", "Message")]
)
def test_a_plain_header_above_text_is_no_guess(upload, header):
    table = upload(tabbed([header, *MESSAGES * 3]))
    assert (tuple(content(table)), rows(table), codes(table)) == (header, MESSAGES * 3, [])


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("name,city\nAnn,Rome\nRobert,Utrecht\n", ["name", "city"]),
        (
            "y,Text of the message\n"
            + "".join(f"{row % 2 == 0},call number {row} now\n" for row in range(12)),
            ["y", "Text of the message"],
        ),
        ("kind,2023,2024\na,5,6\nb,7,8\n", ["kind", "2023", "2024"]),
        ("<0.5,red\n1.5,red\n2.5,blue\n", ["<0.5", "red"]),
    ],
)
def test_a_doubtful_header_draws_a_warning(upload, text, names):
    table = upload(text)
    assert list(content(table)) == names and "header_guessed" in codes(table)


def test_like_tells_a_row_of_text_from_a_header(upload):
    first = upload("name,city\nAnn,Rome\nRobert,Utrecht\n")
    assert content(upload("Eve,Oslo\nJo,Lima\n", like=first)) == {
        "name": ["Eve", "Jo"],
        "city": ["Oslo", "Lima"],
    }
    assert content(upload("city\nOslo\n", like=first)) == {"city": ["Oslo"]}


@pytest.mark.parametrize(
    "above", ["Messages\t\n", "# exported\t5 May\n", "Messages\n\n", "\tOur messages\n", "# one\n# two\n"]
)
def test_a_title_above_a_table_of_text(upload, above):
    table = upload(above + tabbed([("label", "text"), *MESSAGES * 3]))
    assert (list(content(table)), rows(table)) == (["label", "text"], MESSAGES * 3)
    assert codes(table) == ["title_skipped"]


def test_a_word_among_the_numbers_of_one_column_is_no_header(upload):
    assert rows(upload("1\nfive\n2\n3\n")) == [("1",), ("five",), ("2",), ("3",)]


def test_names_of_groups_above_the_header(upload):
    table = upload("Sizes,,Place\nwidth,height,city\n1.5,2,Rome\n2.5,3,Oslo\n")
    assert (list(content(table)), table.rows, codes(table)) == (
        ["width", "height", "city"],
        2,
        ["title_skipped"],
    )


def frames():
    frame = pd.DataFrame({"x": np.arange(60) / 4, "y": ["a", "b", "b"] * 20})
    joined = pd.concat([frame, frame[:45]])
    return {
        "joined": pd.concat([frame[:3], frame[:3]]),
        "pairs": pd.concat([frame[:2], frame[:2]]),
        "filtered": pd.concat([frame[:9], frame[:9]]).query("x % 1 > 0"),
        "shuffled": joined.sample(frac=1, random_state=0),
        "keys": pd.concat([frame[:3], frame[:3]], keys=["old", "new"]),
    }


@pytest.mark.parametrize("name", frames())
def test_the_index_of_joined_frames_is_left_out(upload, name):
    frame = frames()[name]
    table = upload(frame.to_csv())
    assert (content(table), codes(table)) == (frame.to_dict("list"), ["index_dropped"])


def test_a_frame_of_text_has_its_header_and_index(upload):
    table = upload(pd.DataFrame(MESSAGES, columns=["label", "text"]).to_csv())
    assert (list(content(table)), rows(table), codes(table)) == (
        ["label", "text"],
        MESSAGES,
        ["index_dropped"],
    )


@pytest.mark.parametrize("cells", [[0, 0, 1, 0, 1, 1], [3, 1, 2, 2, 1, 3], [0.5, 1.5, 2.5, 3.5, 4.5, 5.5]])
def test_an_unnamed_column_of_data_is_kept(upload, cells):
    assert content(upload(",y\n" + "".join(f"{cell},0.5\n" for cell in cells)))["column_1"] == cells


def test_an_unnamed_column_that_was_kept_is_kept_in_new_rows(upload):
    first = upload(",x\n5,0.5\n5,1.5\n7,2.5\n")
    assert content(upload(",x\n5,0.5\n7,2.5\n", like=first))["column_1"] == [5, 7]


@pytest.mark.parametrize("delimiter", " \t,;")
@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            [
                '"mpg"|"make"',
                '"Mazda RX4"|21.5|"a, b"',
                '"Fiat 128"|32|"say \\"hi\\" now"',
                '"Volvo"|NA|"c, d"',
            ],
            {"mpg": [21.5, 32, None], "make": ["a, b", 'say "hi" now', "c, d"]},
        ),
        (['"kind"|"x"', '"r1"|"red"|1.5', '"r2"|"blue"|2.5'], {"kind": ["red", "blue"], "x": [1.5, 2.5]}),
        (['"cap"|"odor"', '"1"|"x"|"p"', '"2"|"b"|"a"'], {"cap": ["x", "b"], "odor": ["p", "a"]}),
        (['"x"|"kind"', '"7"|1.5|"red"'], {"x": [1.5], "kind": ["red"]}),
        (['"x"', '"1"|1.5', '"2"|2.5'], {"x": [1.5, 2.5]}),
        (["x|z", "ann|1.5|2", "bob|2.5|3"], {"x": [1.5, 2.5], "z": [2, 3]}),
    ],
)
def test_the_row_names_that_r_writes_are_the_index(upload, lines, expected, delimiter):
    table = upload("\n".join(lines).replace("|", delimiter))
    assert content(table) == expected and "index_dropped" in codes(table)


def test_the_start_of_a_sentence_is_no_row_name(upload):
    with pytest.raises(InvalidInput, match="the header has 2 fields"):
        upload("text,label\nhello, world,a\nbye, you,b\n")


@pytest.mark.parametrize("cells", [["hello, world", "bye, you"], ["1 2 3", "4 5 6"], ["a | b", "c; d"]])
def test_the_one_column_that_like_names_is_not_cut(upload, cells):
    first = upload(tabbed([("label", "text"), *MESSAGES]))
    assert content(upload("\n".join(["text", *cells]), like=first)) == {"text": cells}


def test_a_column_of_times_is_not_libsvm(upload):
    assert upload("when\n2024-01-05 10:30\n2024-01-06 11:30\n").columns == [("when", "date", 0)]
    assert upload("a,2024-01-05 10:30\nb,2024-01-06 11:30\n").columns[1] == ("column_2", "date", 0)


ALIGNED = {
    "to the left": "size   city      count\n1.5    New York  1200\n-2.25  Rome      7\n30     San Jose  15\n",
    "to the right": pd.DataFrame(CITIES).to_string(index=False),
    "with an index": pd.DataFrame(CITIES).to_string(),
    "out of step": "size  city  count\n1.5  New York  1200\n  -2.25   Rome  7\n30  San Jose    15  \n",
    "quoted": 'size   city count\n 1.5 "New York"  1200\n-2.25  Rome 7\n  30 "San Jose"\t15\n',
    "ruled": "size   city      count\n-----  --------  -----\n1.5    New York  1200\n"
    "-2.25  Rome      7\n30     San Jose  15\n",
    "decimal comma": "size  city  count\n1,5  New York  1200\n-2,25  Rome  7\n30,0  San Jose  15\n",
    "under a title": "Cities\n\nsize   city      count\n1.5    New York  1200\n-2.25  Rome      7\n"
    "30     San Jose  15\n",
    "markdown": "| size | city | count |\n|---:|:---|---|\n| 1.5 | New York | 1200 |\n| -2.25 | Rome | 7 |\n"
    "| 30 | San Jose | 15 |\n",
}


@pytest.mark.parametrize("form", ALIGNED)
def test_aligned_columns(upload, form):
    table = upload(ALIGNED[form])
    assert content(table) == CITIES
    assert content(upload(ALIGNED[form], delimiter=table.read_as["delimiter"])) == CITIES


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  1.50   2\n 12.25  30\n", [(1.5, 2), (12.25, 30)]),
        ("1.5  2\n2.5  3\n", [(1.5, 2), (2.5, 3)]),
        (
            "x    z   y\n1.5      a\n     20  b\n3.5  30  a\n",
            [(1.5, None, "a"), (None, 20, "b"), (3.5, 30, "a")],
        ),
        ("x z y\n1.5  a\n2.5 20 b\n", [(1.5, None, "a"), (2.5, 20, "b")]),
        ("# x z\n1.5 2\n2.5 3\n", [(1.5, 2), (2.5, 3)]),
        ("x y\n1.5 a\n2.5 b\n", [(1.5, "a"), (2.5, "b")]),
        (
            '18.0   8   307.0\t"chevy malibu"\n15.0   6   350.0\t"buick"\n',
            [(18, 8, 307, "chevy malibu"), (15, 6, 350, "buick")],
        ),
        (
            "2024-01-05 10:30,1.5\n2024-01-06 11:30,2.5\n",
            [("2024-01-05 10:30", 1.5), ("2024-01-06 11:30", 2.5)],
        ),
        ("1.5,   2,   a\n2.5,   3,   b\n", [(1.5, 2, "a"), (2.5, 3, "b")]),
        (
            "text\nsee you at six\nI have 2 cats and 3 dogs\n",
            [("see you at six",), ("I have 2 cats and 3 dogs",)],
        ),
    ],
)
def test_spaces_part_cells_only_where_the_lines_show_it(upload, text, expected):
    assert rows(upload(text)) == expected


def test_an_aligned_row_that_is_short_is_refused(upload):
    with pytest.raises(InvalidInput, match="Line 303 has 2 fields"):
        upload("x    z   y\n" + "1.5  20  a\n" * 301 + "2.5  b\n")


def as_spark_writes(cell, delimiter):
    if not set(cell) & {delimiter, '"', "\n"}:
        return cell
    return '"' + cell.replace("\\", "\\\\").replace('"', '\\"') + '"'


CELLS = st.lists(st.text('b ,\\"\n', max_size=6).map("w{}".format).map(str.strip), min_size=1, max_size=6)


@SEEDED
@given(CELLS, st.sampled_from(",;\t"))
def test_quotes_escaped_with_a_backslash(upload, cells, delimiter):
    needs("time")
    cells = [*cells, 'say "hi", then go']
    lines = [f"{as_spark_writes(cell, delimiter)}{delimiter}{row}.5\n" for row, cell in enumerate(cells)]
    assert content(upload(f"note{delimiter}x\n" + "".join(lines)))["note"] == cells


@SEEDED
@given(CELLS, st.sampled_from(",;\t"))
def test_a_backslash_in_standard_csv_is_a_backslash(upload, cells, delimiter):
    needs("time")
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([("note", "x"), *((cell, 0.5) for cell in cells)])
    assert content(upload(file.getvalue(), delimiter=delimiter))["note"] == cells


def test_one_escaped_quote_far_down(upload):
    table = upload("x,note\n" + '1.5,"a, b"\n' * 500 + '2.5,"a \\"b\\", c"\n')
    assert (table.rows, rows(table)[-1]) == (501, (2.5, 'a "b", c'))


def test_a_space_before_quotes_that_hold_the_delimiter(upload):
    assert rows(upload('x, note\n1.5, "a, ""b"""\n2.5, c\n')) == [(1.5, 'a, "b"'), (2.5, "c")]


@pytest.mark.parametrize("text_first", [False, True])
@pytest.mark.parametrize("above", [0, 300])
@pytest.mark.parametrize(
    "notes",
    [
        ['"never closed', "plain", "last"],
        ['"Weird Al" sings', "plain", 'a 5" nail'],
        ['"one', "between", '"two'],
        ['"opens here', "between", 'and seems to close"'],
        ["plain", "more", '"'],
    ],
)
def test_a_quote_in_tsv_may_be_only_a_character(upload, notes, above, text_first):
    notes = ["fine"] * above + notes
    lines = [("x", "note"), *((f"{row}.5", note) for row, note in enumerate(notes))]
    assert content(upload(tabbed(line[::-1] if text_first else line for line in lines)))["note"] == notes


def test_quotes_in_tsv_may_still_enclose_tabs_and_line_breaks(upload):
    assert content(upload('x\tnote\n1\t"a\nb"\n2\t"c\td"\n'))["note"] == ["a\nb", "c\td"]


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_the_header_of_a_second_file_is_no_row(upload, mark):
    part = mark + "x,y\n1.5,a\n2.5,b\n"
    table = upload(part * 2)
    assert (content(table), codes(table)) == ({"x": [1.5, 2.5] * 2, "y": list("abab")}, ["header_repeated"])


@pytest.mark.parametrize(
    ("last", "count"), [("Total;4;30", 2), ("TOTAL:;4,0;\n;;", 2), ("Total;4;31", 3), ("c;4;30", 3)]
)
def test_totals_are_left_out_if_they_add_up(upload, last, count):
    table = upload(f"y;x;z\na;1,5;10\nb;2,5;20\n{last}\n")
    assert (table.rows, codes(table)) == (count, ["totals_dropped"] * (count == 2))
