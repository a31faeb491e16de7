"""Requests, as approvers read them."""
