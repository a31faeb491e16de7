"""The record of human actions."""
