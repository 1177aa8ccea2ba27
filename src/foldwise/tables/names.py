"""What a column's name hints at. A name only breaks ties that the values cannot."""

from functools import lru_cache
from typing import Literal

from foldwise.tables.texts import name_words

Role = Literal["subject", "category", "quantity", "time", "id", "unknown"]


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ID = _set("id idx index key uuid guid identifier serial row rownum rowid unnamed rownames")
_LABEL = _set("code name no nr num number ref #")  # "patient no" is a patient
_COUNTING = _set("n num number count total avg mean per of")  # "num customer" is a count
# Will new rows have new values (subjects), or the same ones (categories)?
_SUBJECT = _set(
    "subject subj patient participant person individual speaker customer client user student employee respondent "
    "household family account animal batch"
)
_CATEGORY = _set(
    "region country state city town county district province zip zipcode postcode neighborhood neighbourhood "
    "location type category product item sku store shop branch station brand make manufacturer model department"
)
_QUANTITY = _set("age tenure count amount price cost income salary size weight score rank")
_TIME = _set("date datetime timestamp time ts t step period epoch year yr quarter month week day hour")
_TIME_QUALIFIERS = _set("fiscal calendar unix utc event obs observation report survey sale order of") | _ID | _LABEL
_ATTRIBUTE_DATE = _set("birth born dob birthday birthdate built founded expiry expiration maturity")
_DURATION = _set("duration days weeks months years followup survival surv")
_EVENT = _set("status event death dead died censor censored cens delta relapse recurrence")
_KNOWN = _SUBJECT | _CATEGORY | _TIME | {"record", "order", "sample", "case"}


@lru_cache(maxsize=65_536)
def words(name: str) -> tuple[str, ...]:
    """The name's words in lower case. `patientid` too gives ("patient", "id")."""
    found: list[str] = []
    for word in name_words(name):
        found += [word[:-2], "id"] if word.endswith("id") and word[:-2] in _KNOWN else [word]
    return tuple(found)


def role(name: str) -> Role:
    """The role of the last word that means something: `customer_region` is a region, `store_customer` a customer."""
    meaning = [word for word in words(name) if word not in _ID | _LABEL]
    last = meaning[-1] if meaning else ""
    if last in _SUBJECT:
        return "quantity" if _COUNTING.intersection(words(name)[:-1]) else "subject"
    if last in _CATEGORY:
        return "category"
    if last in _QUANTITY:
        return "quantity"
    if last in _TIME:
        return "time"
    return "id" if names_an_id(name) else "unknown"


def names_an_id(name: str) -> bool:
    found = words(name)
    # "index" and "key" end the names of many measurements, so they count only alone.
    return bool(found) and (found[-1] in _ID - {"index", "key"} or found[0] == "id" or set(found) <= _ID | {"#"})


def names_a_duration(name: str) -> bool:
    return any(word in _DURATION or word.endswith("time") for word in words(name))


def names_an_event(name: str) -> bool:
    return not _EVENT.isdisjoint(words(name))


def time_unit(name: str) -> str | None:
    """The time word of a name that says nothing else: "year" for `fiscal_year`, but None for `year_built`."""
    meaning = [word for word in words(name) if word not in _TIME_QUALIFIERS]
    if len(meaning) != 1:
        return None
    unit = {"yr": "year", "mnth": "month", "mo": "month", "hr": "hour"}.get(meaning[0], meaning[0])
    return unit if unit in _TIME or unit == "minute" else None


def names_an_attribute_date(name: str) -> bool:
    return not _ATTRIBUTE_DATE.isdisjoint(words(name))
