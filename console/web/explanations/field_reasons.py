"""Why a gateway turned down one field (`errors[].reason`), in plain words."""

from console.domain.text import N_

ANY_OTHER_REASON = N_("The gateway did not accept this field.")
_NOT_JSON = N_("The request could not be read as JSON.")

FIELD_REASONS = {
    "unknown_field": N_("The gateway does not know this field."),
    "duplicate_key": N_("The field appears twice in the request."),
    "invalid_utf8": N_("The request holds characters in the wrong encoding."),
    "syntax": _NOT_JSON,
    "invalid_json": _NOT_JSON,
    "trailing_data": N_("There is stray text after the end of the request."),
    "type": N_("The value is of the wrong type, such as a number where text is expected."),
    "invalid": N_("The gateway found the request invalid, and did not say more."),
    "required": N_("This is required, and was missing."),
    "format": N_("The value is not written in the expected format."),
    "enum": N_("The value is not one of those that the gateway offers."),
    "range": N_("The value is too large, too small or too long."),
    "one_of": N_("The request must name exactly one destination."),
    "method_mismatch": N_("The destination is for another payment method."),
    "currency_mismatch": N_("The currency paid is not the deposit's currency."),
    "unknown": N_("It refers to something that our account does not have."),
    "too_large": N_("The request is larger than the gateway accepts."),
    "required_by_operation": N_("Our account at the gateway requires this, and it was missing."),
    "max_length": N_("The value is too long."),
    "reserved_domain_required": N_("The gateway's test environment takes only test e-mails."),
}
