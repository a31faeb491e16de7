"""Simulated gateways. They import nothing from the console, so that they can disagree with it."""

from console.sandbox import faults
from console.sandbox.faults import Fault
from console.sandbox.messages import Call, Reply, Request, Wire
from console.sandbox.payments import Order, Outcome
from console.sandbox.profiles import PROFILES, create_sandbox
from console.sandbox.sandbox import Sandbox
from console.sandbox.settings import Settings

__all__ = [
    "PROFILES",
    "Call",
    "Fault",
    "Order",
    "Outcome",
    "Reply",
    "Request",
    "Sandbox",
    "Settings",
    "Wire",
    "create_sandbox",
    "faults",
]
