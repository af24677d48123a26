"""What a column's name says of it."""

import re

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_ID = {"id", "uuid", "guid", "identifier", "pid", "uid", "mrn"}
_PERHAPS_ID = {"key", "index", "no", "nr", "num", "number", "code", "ref", "hash", "name"}
_PEOPLE = {
    *("patient", "subject", "person", "participant", "individual", "volunteer", "respondent", "donor"),
    *("customer", "client", "user", "student", "employee", "speaker", "author", "writer", "household"),
    *("subj", "usubj", "patno", "patid", "ptid", "cust"),
}
_KINDS = {  # of which new rows have the same ones again
    *("shop", "store", "branch", "outlet", "country", "region", "state", "county", "city", "district"),
    *("zip", "postcode", "postal", "area", "product", "item", "sku", "brand", "category", "type", "class"),
    *("department", "language", "currency"),
}
_NUMBERED = _PEOPLE | _KINDS | {"row"}
_ROW = {"unnamed", "row", "rownames", "index", "idx"}
_MOMENTS = {"date", "datetime", "timestamp", "ts", "dt", "at"}
_SPANS = {"time", "t", "day", "week", "month", "year", "period", "step", "tick"}
_BIRTH = {"birth", "birthday", "birthdate", "born", "dob"}


def words(name: str) -> list[str]:
    found = [word.lower() for word in _WORDS.findall(name)]
    stem = found[-1].removesuffix("id") if found else ""
    return [*found[:-1], stem, "id"] if stem in _NUMBERED and stem != found[-1] else found


def _subject(name: str) -> list[str]:
    """Without a last word like `id` or `no`."""
    own = words(name)
    return own[:-1] if own and own[-1] in _ID | _PERHAPS_ID else own


def says_id(name: str) -> bool:
    own = words(name)
    return bool(own) and (own[-1] in _ID or own[0] == "id")


def may_say_id(name: str) -> bool:
    """`policy_no` and `room_no` are told apart by their values."""
    return says_id(name) or not _PERHAPS_ID.isdisjoint(words(name)[-1:])


def says_row(name: str) -> bool:
    return not _ROW.isdisjoint(words(name)[:1])


def says_person(name: str) -> bool:
    """As `patient`, `patient_no` and `first_patient_id` do, and `months_as_patient` does not."""
    return may_say_person(name) and (says_id(name) or len(_subject(name)) == 1)


def may_say_person(name: str) -> bool:
    return not _PEOPLE.isdisjoint(_subject(name)[-1:])


def says_kind(name: str) -> bool:
    return not (_KINDS.isdisjoint(words(name)) or may_say_person(name))


def says_moment(name: str) -> bool:
    """As `created_at` does."""
    return not (_MOMENTS.isdisjoint(_subject(name)[-1:]) or says_birth(name))


def may_say_moment(name: str) -> bool:
    """`day` and `waiting_time` may be durations."""
    return not (_SPANS.isdisjoint(_subject(name)[-1:]) or says_birth(name))


def is_one_word(name: str) -> bool:
    return len(_subject(name)) == 1


def says_birth(name: str) -> bool:
    return not _BIRTH.isdisjoint(words(name))
