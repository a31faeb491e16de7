"""An operation's history, and what lies behind each attempt."""
