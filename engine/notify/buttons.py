"""What a button carries: a verb, what it is about, and a signature that ties the two to a phone.

The signature is worked out again when the button is pressed, so the ledger holds no secret that an
agent could read and send back.
"""

import hmac
from typing import NamedTuple

from killgate.engine.notify.phone import Button
from killgate.engine.records.escalations import Escalation

STATUS = "status"  # not a button: the operator typed /status


class Meaning(NamedTuple):
    """What a press claims to be. It counts only once `is_genuine` says so."""

    verb: str  # approve, deny, pause or test
    subject: str  # an escalation's id, a test's number, or nothing


def make(key: bytes, verb: str, about: Escalation | str = "") -> Button:
    """Return a button. Its data fits the 64 bytes that Telegram allows."""
    if isinstance(about, str):
        subject, exactly = about, ""
    else:
        # An id alone is not enough: after a recovery, another question may get the same one.
        action = about.asked.action
        digests = f"{action.digest} {action.sources_digest}" if action else ""
        subject, exactly = about.id, f"{about.seq} {about.opened_at:.3f} {digests}"
    signature = hmac.new(key, f"{verb} {subject} {exactly}".encode(), "sha256").hexdigest()
    return Button(verb.capitalize(), f"{verb}:{subject}:{signature[:32]}")


def meaning(data: str) -> Meaning:
    """Read what a press claims to be."""
    verb, _, rest = data.partition(":")
    return Meaning(verb, rest.partition(":")[0])


def is_genuine(key: bytes, data: str, about: Escalation | str = "") -> bool:
    """Whether `data` is that of a button which was made with this key, about exactly this."""
    expected = make(key, meaning(data).verb, about).data
    return hmac.compare_digest(expected.encode(), data.encode())
