"""The phones that a policy names, and a message as it is sent to one."""

from killgate.engine.notify import buttons
from killgate.engine.notify.message import Draft, fit
from killgate.engine.notify.ntfy import Ntfy
from killgate.engine.notify.phone import Phone
from killgate.engine.notify.telegram import Telegram
from killgate.engine.policy.settings import NtfyConfig, TelegramConfig
from killgate.lever.secrets import Secrets

_LONGEST_BODY = 3500  # bytes; both services take 4,096, and Telegram counts the title
_NO_APPROVE = "\n\nThere is no Approve button, as this message cannot show all that would run."


def connect(secrets: Secrets, config: NtfyConfig | TelegramConfig) -> Phone:
    """Return a phone, or raise KillgateError if its secrets are missing or unsafe."""
    if isinstance(config, TelegramConfig):
        return Telegram(config.api_url, secrets.required(config.token_env), config.user)
    token = secrets.required(config.token_env) if config.token_env else ""
    return Ntfy(secrets.required(config.url_env), token)


def send(secrets: Secrets, config: NtfyConfig | TelegramConfig, draft: Draft) -> str:
    """Send a message with Pause, and with Deny and Approve where those can be offered."""
    phone = connect(secrets, config)
    body, question = fit(draft.lines, _LONGEST_BODY), draft.question
    offered = []
    if question and not question.asked.choices:
        decisive = (line.before + line.quoted for line in draft.lines if line.decisive)
        if draft.is_complete and all(text in body for text in decisive):
            offered.append(buttons.make(phone.key, "approve", question))
        else:
            body += _NO_APPROVE
        offered.append(buttons.make(phone.key, "deny", question))
    phone.send(draft.message.title, body, [*offered, buttons.make(phone.key, "pause")])
    return "accepted"
