"""An attempt's row: written before the call, completed after it."""

from datetime import datetime
from typing import Any

from console.domain.replies import Reply


def ending(reply: Reply, external_id: str, ended_at: datetime) -> dict[str, Any]:
    """The columns that a reply fills in. `external_id` is what the call was about."""
    statuses = [found.status for found in reply.objects if found.external_id == external_id]
    return {
        "ended_at": ended_at,
        "verdict": reply.verdict,
        "doubtful": reply.doubtful,
        "cause": reply.cause,
        "status": reply.status,
        "trace_id": reply.trace_id,
        "replayed": reply.replayed,
        "is_problem": reply.is_problem,
        "duration_ms": reply.duration_ms,
        "found": ",".join(statuses[:5]) or None,
        "exchange": {
            "request_headers": dict(reply.request_headers),
            "headers": dict(reply.headers),
            "error": reply.error,
        },
        "reply_body": reply.body,
    }
