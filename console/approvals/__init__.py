"""Requests that other people must approve, whatever they ask for."""
