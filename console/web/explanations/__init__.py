"""Causes, codes and states in words that need no programmer."""

from console.domain.text import N_
from console.web.explanations.explanation import Explanation
from console.web.explanations.gateway_codes import GATEWAY_CODES
from console.web.explanations.own_causes import OWN_CAUSES
from console.web.formatting import translate

EXPLANATIONS = OWN_CAUSES | GATEWAY_CODES
_UNDOCUMENTED = N_("The gateway answered with a code that the console has no explanation for.")


def explain(cause: str) -> Explanation:
    return EXPLANATIONS.get(cause) or Explanation(cause, _UNDOCUMENTED)


def remedy_for(cause: str | None) -> str | None:
    return explain(cause).remedy if cause else None


def cause_label(cause: str | None) -> str:
    """A few words, translated. A code that we do not know is shown as it came."""
    known = EXPLANATIONS.get(cause or "")
    return translate(known.label) if known else cause or "—"
