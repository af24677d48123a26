"""New rows that lack an input, or spell a level or a name otherwise than training did."""

import json

import numpy as np
import pytest

from riskmin.service.data.features import copies
from riskmin.service.data.features.preprocessor import MANIFEST, Preprocessor
from riskmin.service.errors import InvalidInput
from riskmin.service.targets.classes import Classes
from tests.support.encoding import features
from tests.support.needs import needs

TYPES = {"note": "text", "v": "vector"}
EVERY_TYPE = (
    "n,c,b,d,note,v,gaps,y\n"
    '1,red,true,2024-01-01,good food,"[1,2]",,a\n'
    '2,blue,false,2024-02-01,good food,"[3,4]",5,b\n'
)
WHOLE = {"n": 1, "c": "red", "b": True, "d": "2024-01-01", "note": "good", "v": [1, 2], "gaps": None}
PLACES = "Home Town,member,flag,age,y\nNew York,True,1,30,a\nSt. John's,False,0,40,b\n"


def column(*cells, name="c"):
    return f"{name},y\n" + "".join(f"{cell},{at % 2}\n" for at, cell in enumerate(cells))


def lines(records):
    return "".join(json.dumps(each) + "\n" for each in records)


@pytest.mark.parametrize("gap", [None, "NA"])
@pytest.mark.parametrize("name", ["n", "c", "b", "d", "note", "v"])
def test_an_input_that_training_never_lacked_is_named_and_counted(upload, learn, name, gap):
    needs("time")
    preprocessor = learn(upload(EVERY_TYPE, types=TYPES))
    rows = [WHOLE, WHOLE | {name: gap}, WHOLE | {name: None}]
    features(preprocessor, [WHOLE])
    dataset = upload(lines(rows), like=preprocessor.source.as_like("y"))
    for _, [warning] in preprocessor.encode_instances(rows), preprocessor.encode(dataset):
        assert (warning.code, warning.rows) == ("missing_input", {name: 2})
        assert warning.shown()["message"].endswith(f'Rows: 2 in "{name}".')


@pytest.mark.parametrize(("trained", "count"), [("[3,4]", 2), ("[3,null]", 1)])
def test_so_is_an_entry_of_a_vector_unless_training_lacked_some(upload, learn, trained, count):
    preprocessor = learn(upload(EVERY_TYPE.replace("[3,4]", trained), types=TYPES))
    rows = [WHOLE, WHOLE | {"v": [1, None]}, WHOLE | {"v": None}]
    for _, [warning] in preprocessor.encode_instances(rows), preprocessor.encode(upload(lines(rows))):
        assert (warning.code, warning.rows) == ("missing_input", {"v": count})


def test_a_row_of_nulls_draws_one_warning(upload, learn):
    _, [warning] = learn(upload(EVERY_TYPE, types=TYPES)).encode_instances([dict.fromkeys(WHOLE)])
    assert warning.rows == dict.fromkeys(set(WHOLE) - {"gaps"}, 1)


@pytest.mark.parametrize(
    ("levels", "sent"),
    [
        (("True", "False"), (1, 0)),
        (("True", "False"), (1.0, 0.0)),
        (("True", "False"), ("Yes", "no")),
        (("yes", "no"), (True, False)),
        (("Y", "N"), (1, 0)),
        (("1", "0"), (True, False)),
        (("1", "0"), ("yes", "no")),
        (("New York", "Oslo"), ("new  york", "OSLO")),
        (("New York", "St. John's"), ("new_york", "St. John\u2019s")),
    ],
)
def test_a_level_is_read_in_any_spelling_that_fits_it_alone(upload, learn, levels, sent):
    table = upload(column(*levels), header=True)
    preprocessor, file = learn(table), column(*sent)
    expected = features(preprocessor, table)
    assert features(preprocessor, [[cell] for cell in sent]) == expected
    for like in None, table, preprocessor.source.as_like("y"):
        new = upload(file, header=True, like=like)
        assert features(preprocessor, new) == expected
        own = copies.HashedRows(new, preprocessor.source).fingerprints
        assert own.tolist() == copies.HashedRows.of(table, table.columns[:1]).fingerprints.tolist()
        np.testing.assert_array_equal(
            *(preprocessor.source.series(each, None).values for each in (new, table))
        )


@pytest.mark.parametrize(
    ("levels", "sent", "said"),
    [
        (("ab", "AB"), "Ab", 'could be any of "AB", "ab"'),
        (("no", "unknown", "yes"), 1, "never saw"),
        (("F", "M"), 0, "never saw"),
        (("a 1 2", "b"), "a 12", "never saw"),
    ],
)
def test_a_level_is_not_guessed(upload, learn, levels, sent, said):
    preprocessor = learn(upload(column(*levels), header=True))
    values, [warning] = preprocessor.encode_instances([[sent], [sent]])
    assert not values.sum() and said in warning.message and warning.rows == {"c": 2}
    features(preprocessor, [[level] for level in levels])


def test_a_missing_value_is_not_taken_for_a_level_like_it(upload, learn):
    preprocessor = learn(upload(column("Na", "K", "NA"), header=True))
    assert features(preprocessor, [["NA"], ["Na"]]) == [[0, 0, 1], [0, 1, 0]]


def test_true_is_no_number_where_training_saw_others_than_0_and_1(upload, learn):
    table = upload(column(5, 1))
    preprocessor = learn(table)
    with pytest.raises(InvalidInput, match="true is not a finite number"):
        preprocessor.encode_instances([[True]])
    for like in None, table:
        with pytest.raises(InvalidInput, match=r'"true" is not a finite number'):
            preprocessor.encode(upload(column("true", "false"), like=like))


def test_f_is_not_0_in_a_column_that_may_code_a_sex(upload, learn):
    table = upload(column(0, 1))
    preprocessor = learn(table)
    with pytest.raises(InvalidInput, match='"F"'):
        preprocessor.encode_instances([["F"]])
    for like in None, table:
        with pytest.raises(InvalidInput, match='"F"'):
            preprocessor.encode(upload(column("F", "F"), like=like, header=True))
    values, [warning] = learn(upload(column(0, 1), types={"c": "category"})).encode_instances([["F"]])
    assert not values.sum() and warning.code == "unseen_category"


def test_a_model_of_an_earlier_release_keeps_its_answers(upload, learn, tmp_path):
    learn(upload("c,share,y\nred,5%,a\nblue,9%,b\n")).save(tmp_path)
    fields = json.loads((tmp_path / MANIFEST).read_text()) | {"version": 2}
    del fields["conventions"]["rules"]
    fields["conventions"]["legacy"] = False
    (tmp_path / MANIFEST).write_text(json.dumps(fields))
    values, warnings = Preprocessor.load(tmp_path).encode_instances([{"C": "RED", "share": 12}])
    assert values.tolist() == [[0, 0, 12]]
    assert [each.code for each in warnings] == ["unseen_category", "percent_without_sign"]


@pytest.mark.parametrize("header", ["HOME TOWN,MEMBER,FLAG,AGE,Y", "home_town,Member,Flag,Age,y"])
def test_a_name_is_read_in_another_case_or_spacing(upload, learn, header):
    table = upload(PLACES)
    preprocessor, file = learn(table), "\n".join([header, *PLACES.splitlines()[1:]])
    expected = features(preprocessor, table)
    assert (
        features(preprocessor, upload(file)) == features(preprocessor, upload(file, like=table)) == expected
    )
    instance = dict(zip(header.split(","), ["New York", True, 1, 30, "a"], strict=True))
    assert features(preprocessor, [instance, instance]) == expected[:1] * 2


def test_like_lends_types_to_names_in_another_case(upload, learn):
    table = upload("code,day,y\n1.10,13/02/2024,a\n1.1,01/02/2024,b\n", types={"code": "category"})
    new = upload("CODE,DAY\n1.1,01/02/2024\n", like=table)
    assert features(learn(table), new) == features(learn(table), table)[1:]
    words = upload("colour,size,y\nred,big,a\nblue,small,b\n")
    assert upload("Colour,Size\nred,big\n", like=words).rows == 1


def test_nested_names_may_have_another_case(upload, learn):
    preprocessor = learn(upload(lines([{"user": {"age": 3}, "y": "a"}, {"user": {"age": None}, "y": "b"}])))
    assert features(preprocessor, [{"User": {"Age": 7}}, {"USER": None}]) == [[7], [3]]


@pytest.mark.parametrize(
    ("trained", "sent", "said"),
    [
        ("age,x,y", "AGE,Age,x", '"AGE", "Age" each fit it'),
        ("ab,AB,y", "ab,x,z", "fits another"),
        ("ab,AB,y", "Ab,x,z", "fits another"),
        ("Y,x,y", "y,x,z", "fits another"),
    ],
)
def test_a_name_is_not_guessed(upload, learn, trained, sent, said):
    preprocessor = learn(upload(f"{trained}\n2,3,a\n4,5,b\n"))
    with pytest.raises(InvalidInput, match=said):
        preprocessor.encode(upload(f"{sent}\n1,2,3\n"))
    with pytest.raises(InvalidInput, match=said):
        preprocessor.encode_instances([dict.fromkeys(sent.split(","), 1)])
    assert features(preprocessor, [dict.fromkeys(f"{sent},{trained}".split(","), 3)]) == [[3, 3]]


@pytest.mark.parametrize(
    ("classes", "labels"),
    [([False, True], (1, 0)), ([0, 1], ("True", "False")), (["no", "yes"], (1, 0)), (["a", "b"], ("B", "A"))],
)
def test_labels_are_read_in_another_spelling(upload, classes, labels):
    assert Classes("c", classes).labels_in(upload(column(*labels), header=True)).tolist() == [1, 0]


def test_labels_are_not_guessed_if_one_fits_no_class(upload):
    table = upload(column(1, 2))
    with pytest.raises(InvalidInput, match="turns 1, 2 into"):
        Classes("c", ["no", "yes"]).labels_in(table)
    assert Classes("c", ["no", "yes"]).labels_in(table, {"1": "no", "2": "yes"}).tolist() == [0, 1]


def test_a_percentage_that_lost_its_sign_is_refused_with_advice_that_works(upload, learn):
    preprocessor = learn(upload(column("5%", "90%")))
    with pytest.raises(InvalidInput, match=r"Write 12% or 0.12, or else 1200%"):
        preprocessor.encode_instances([[12]])
    assert features(preprocessor, [["12%"], [0.12], ["1200%"]]) == [[0.12], [0.12], [12]]
    _, [warning] = preprocessor.encode_instances([[1.5]])
    assert "write the sign or divide by 100" in warning.message
    assert features(preprocessor, [["1.5%"], [0.015]]) == [[0.015], [0.015]]


@pytest.mark.parametrize("number", [np.nan, np.inf])
def test_a_null_excuses_no_other_number_that_is_not_finite(upload, learn, number):
    with pytest.raises(InvalidInput, match=r"instances\[1\].*not a finite number"):
        learn(upload(column(5, 1))).encode_instances([[None], [number]])
