"""What a column's name says of it."""

import re

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_ID = {"id", "uuid", "guid", "identifier", "pid", "uid", "mrn"}
_PERHAPS_ID = {"key", "index", "no", "nr", "num", "number", "code", "ref", "hash", "name"}
_PEOPLE = {
    *("patient", "subject", "person", "participant", "individual", "volunteer", "respondent", "donor"),
    *("customer", "client", "user", "student", "employee", "speaker", "author", "writer", "household"),
}
_KINDS = {  # of which new rows have the same ones again
    *("shop", "store", "branch", "outlet", "country", "region", "state", "county", "city", "district"),
    *("zip", "postcode", "postal", "area", "product", "item", "sku", "brand", "category", "type", "class"),
    *("department", "language", "currency"),
}
_TIMES = {"date", "time", "timestamp", "ts", "t", "day", "week", "month", "year", "period", "step", "tick"}
_BIRTH = {"birth", "birthday", "birthdate", "born", "dob"}


def words(name: str) -> list[str]:
    found = [word.lower() for word in _WORDS.findall(name)]
    stem = found[-1].removesuffix("id") if found else ""
    return [*found[:-1], stem, "id"] if stem in _PEOPLE | _KINDS | {"row"} and stem != found[-1] else found


def says_id(name: str) -> bool:
    own = words(name)
    return bool(own) and (own[-1] in _ID or own[0] == "id")


def may_say_id(name: str) -> bool:
    """`policy_no` and `room_no` are told apart by their values."""
    return says_id(name) or not _PERHAPS_ID.isdisjoint(words(name)[-1:])


def says_person(name: str) -> bool:
    """As `patient` and `patient_no` do, and `patient_age` does not."""
    return not _PEOPLE.isdisjoint([word for word in words(name) if word not in _ID | _PERHAPS_ID][-1:])


def says_kind(name: str) -> bool:
    return not (_KINDS.isdisjoint(words(name)) or says_person(name))


def says_time(name: str) -> bool:
    return not (_TIMES.isdisjoint(words(name)[-1:]) or says_birth(name))


def says_birth(name: str) -> bool:
    return not _BIRTH.isdisjoint(words(name))
