"""Which of a log's columns plays which role."""

import difflib
import re
import shlex
import warnings
from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..analysis.tables import as_text
from ..core import InputError
from ..core.errors import check_name
from .sheets import Sheet, letters

ROLES = (
    "subject",
    "reset",
    "state",
    "available",
    "action",
    "reward",
    "next_state",
    "terminated",
    "truncated",
)
SEVERAL = ("reward", "available")  # the roles that several columns may share
# Ignoring one of these would give wrong values, and taking it for the real thing would be a guess.
LOOKALIKES = {
    "subject": "subject subj sub sbj sj ss sid participant pid pp ppt ppn id user worker prolific"
    " prolificp person player patient animal mouse rat monkey bird fish fly bee proband vp",
    "reset": "block blk session sess run game",
    "next_state": "nextstate statenext newstate snext nexts nextobs nextobservation successor",
    "terminated": "terminated terminal isterminal done isdone",
    "truncated": "truncated timeout",
}
COUNTER = re.compile("(id|idx|index|n|nr|no|num|number|code|name|thisn|thisrepn)$")  # as in subject_nr
QUESTIONS = {
    "subject": "does it name the subject?",
    "reset": "does learning start afresh (reset) when it changes?",
}

Roles = dict[str, list[Any]]


def check_columns(columns: Any) -> Roles:
    """The user's names for each role that it mentions. None, or no names, says that the log lacks it."""
    if not isinstance(columns, Mapping | None):
        raise InputError("columns must map roles to names, as in {'action': 'choice'}")
    given = {}
    for role, names in (columns or {}).items():
        check_name("role of a column", role, ROLES)
        given[role] = list(names) if isinstance(names, list | tuple) else [] if names is None else [names]
        if len(given[role]) > 1 and role not in SEVERAL:
            raise InputError(f"{role} takes one column; only {' and '.join(SEVERAL)} take several")
    return given


def expected_names(given: Roles) -> set[str]:
    return {letters(name) for role in ROLES for name in given.get(role, [role])}


def find_roles(sheet: Sheet, given: Roles) -> Roles:
    """The sheet's own names for each role that it has."""
    source, header = sheet.path or "the log", list(sheet.cells)
    roles: Roles = {}
    claimed = {letters(name) for names in given.values() for name in names}
    for role in ROLES:
        for wanted in given.get(role, [] if letters(role) in claimed else [role]):
            exact = [name for name in header if name == wanted and role in given]
            found = exact or [name for name in header if letters(name) == letters(wanted)]
            if len(found) > 1:
                raise InputError(f"{source} has two columns named {wanted}; rename one")
            if found:
                roles.setdefault(role, []).append(found[0])
            elif role in given:
                raise InputError(
                    f"{source} has no column named {wanted}; its header has {listed(header, 12)}"
                )
    for role in ("action", "reward", *(["state"] if "next_state" in roles else [])):
        if role not in roles:
            raise InputError(
                f"{source} has no column named {role}; its header has {listed(header, 12)}. "
                f"Say which it is, with {_option(role, 'NAME')}"
            )
    _refuse_lookalikes(sheet, roles, given)
    return roles


def listed(labels: list, most: int = 3) -> str:
    shown = ", ".join(repr(label[:30] if isinstance(label, str) else label) for label in labels[:most])
    return (shown or "nothing") + (f" and {len(labels) - most:,} more" if len(labels) > most else "")


def _refuse_lookalikes(sheet: Sheet, roles: Roles, given: Roles) -> None:
    used = [name for names in roles.values() for name in names]
    others = [(name, cells) for name, cells in sheet.cells.items() if name not in used]
    subject = sheet.cells[roles["subject"][0]].to_numpy() if "subject" in roles else None
    for role in LOOKALIKES:
        # In a bandit, a column such as "timeout" or "done" speaks of the response and not of an episode.
        if role in roles or role in given or ("state" not in roles and role not in QUESTIONS):
            continue
        for name, cells in others:
            if _resembles(name, role) and (role not in QUESTIONS or _divides(cells, subject)):
                raise InputError(
                    f"{sheet.path or 'the log'} has a column {name!r} but none named {role}: "
                    f"{QUESTIONS.get(role, 'is it that?')} If so, give {_option(role, name)}; "
                    f"if not, {_option(role, None)}"
                )
    if "subject" in roles or "subject" in given:
        return
    if stretches := [name for name, cells in others if not _is_period(name) and _runs_in_stretches(cells)]:
        warnings.warn(
            f"the log has no subject column, so all its rows go to one learner; if {listed(stretches)} "
            f"names the subject, give {_option('subject', stretches[0])}",
            stacklevel=5,
        )


def _resembles(name: Any, role: str) -> bool:
    stems = {letters(name), COUNTER.sub("", letters(name))}
    known = LOOKALIKES[role].split()
    return any(
        difflib.get_close_matches(form, known, cutoff=0.9) for x in stems for form in (x, x.rstrip("s"))
    )


def _is_period(name: Any) -> bool:
    return letters(name) == "episode" or _resembles(name, "reset")


def _divides(cells: pd.Series, subject: Any) -> bool:
    """Whether the column splits a subject's rows into groups. A constant does not, nor a row's number."""
    cells = as_text(cells).reset_index(drop=True)
    groups = cells.groupby(subject if subject is not None else [0] * len(cells))
    return bool((groups.nunique().between(2, groups.size() - 1)).any())


def _runs_in_stretches(cells: pd.Series) -> bool:
    """Whether each label fills one stretch of rows, as subjects' names do."""
    codes = pd.factorize(as_text(cells))[0]
    return 0 < codes.max() == (codes[1:] != codes[:-1]).sum() < len(codes) / 2


def _option(role: str, name: Any) -> str:
    option = shlex.quote(f"{role}={'' if name is None else name}")
    return f"columns={{{role!r}: {name!r}}} (--column {option})"
