"""A Telegram bot as a phone, through the Bot API's inline buttons and long polling."""

from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, field

from killgate.core.errors import KillgateError
from killgate.engine.notify import buttons as button_data
from killgate.engine.notify.phone import SEND_SECONDS, Button, OverQuotaError, Press, client

_LONGEST_POLL = 50  # seconds
_LONGEST_TOAST = 200  # characters

T = TypeVar("T")


class AnotherPollerError(KillgateError):
    """Telegram serves one reader of a bot at a time, and another has taken over."""


class _User(Struct):
    id: int
    username: str = ""


class _Key(Struct):
    callback_data: str = ""


class _Keyboard(Struct):
    inline_keyboard: list[list[_Key]] = []


class _Message(Struct):
    sender: _User | None = field(name="from", default=None)
    text: str = ""
    reply_to_message: "_Message | None" = None
    reply_markup: _Keyboard | None = None


class _Callback(Struct):
    id: str
    sender: _User = field(name="from")
    data: str = ""


class _Update(Struct):
    update_id: int
    message: _Message | None = None
    callback_query: _Callback | None = None


class _Envelope(Struct):
    ok: bool
    result: Any = None
    description: str = ""
    parameters: dict[str, float] = {}


class Telegram:
    """A `Phone` that is a private chat between a bot and one user."""

    name = "telegram"

    def __init__(self, api_url: str, token: str, user: int | None) -> None:
        self._url = f"{api_url.rstrip('/')}/bot{token}"
        self.key = token.encode()
        self.user = user
        self._offset = self._next_offset = 0

    def bot_name(self) -> str:
        """Return the bot's username."""
        return self._call("getMe", _User).username

    def send(self, title: str, body: str, buttons: Sequence[Button] = ()) -> None:
        """Send plain text, in which no markup is read and no link is fetched for a preview."""
        message: dict[str, object] = {
            "chat_id": self.user,
            "text": f"{title}\n\n{body}".strip(),
            "link_preview_options": {"is_disabled": True},
        }
        if buttons:
            row = [{"text": button.label, "callback_data": button.data} for button in buttons]
            message["reply_markup"] = {"inline_keyboard": [row]}
        self._call("sendMessage", _Message, message)

    def receive(self, timeout: float) -> list[Press]:
        """Return presses, replies and commands, from whoever sent them."""
        wait = max(1, min(int(timeout), _LONGEST_POLL))
        query: dict[str, object] = {
            "offset": self._offset,
            "timeout": wait,
            "allowed_updates": ["message", "callback_query"],
        }
        updates = self._call("getUpdates", list[_Update], query, wait)
        # After a quiet week the ids start again anywhere, so an offset is not kept once it is used.
        self._offset = 0
        self._next_offset = updates[-1].update_id + 1 if updates else 0
        return list(filter(None, map(_press, updates)))

    def acknowledge(self) -> None:
        """Let the next poll tell Telegram to forget them."""
        self._offset = self._next_offset

    def reply(self, press: Press, text: str) -> None:
        """Write in the operator's chat, and end the wait that a pressed button shows."""
        if press.sender == self.user:
            self.send("", text)
        if press.callback:  # refused if the press is old, so it goes last
            toast: dict[str, object] = {
                "callback_query_id": press.callback,
                "text": text[:_LONGEST_TOAST],
            }
            self._call("answerCallbackQuery", bool, toast)

    def _call(
        self, method: str, shape: type[T], body: dict[str, object] | None = None, wait: float = 0
    ) -> T:
        with client(self._url, SEND_SECONDS + wait) as http:
            response = http.post(f"{self._url}/{method}", json=body or {})
        try:
            answer = msgspec.json.decode(response.content, type=_Envelope)
            if answer.ok:
                return msgspec.convert(answer.result, shape)
        except msgspec.DecodeError:
            raise KillgateError(f"HTTP {response.status_code}, and no answer of a bot") from None
        if "retry_after" in answer.parameters:
            raise OverQuotaError(answer.parameters["retry_after"])
        problem = f"HTTP {response.status_code} {answer.description}"
        if "other getUpdates" in answer.description:
            raise AnotherPollerError(problem)
        raise KillgateError(problem)


def _press(update: _Update) -> Press | None:
    name, message = str(update.update_id), update.message
    if callback := update.callback_query:
        return Press(name, callback.data, sender=callback.sender.id, callback=callback.id)
    if message is None or message.sender is None:
        return None
    if message.text.strip() == "/status":
        return Press(name, button_data.STATUS, sender=message.sender.id)
    # A reply to a question presses its Deny button. Other text has no data, and does nothing.
    question = message.reply_to_message
    rows = question.reply_markup.inline_keyboard if question and question.reply_markup else []
    offered = (key.callback_data for row in rows for key in row)
    deny = next((data for data in offered if button_data.meaning(data).verb == "deny"), "")
    return Press(name, deny, note=message.text, sender=message.sender.id)
