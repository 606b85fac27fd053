"""`completion`: a script for bash, zsh or fish, made from the parsers themselves."""

from argparse import ArgumentParser, Namespace

from killgate.cli import output, parsing
from killgate.cli.commands import COMMANDS

_BASH = """\
_killgate() {{
    local words
    if [ "$COMP_CWORD" -eq 1 ]; then
        words="{commands}"
    else
        case ${{COMP_WORDS[1]}} in
{cases}
        esac
    fi
    COMPREPLY=($(compgen -W "$words" -- "${{COMP_WORDS[COMP_CWORD]}}"))
}}
complete -o default -F _killgate killgate"""


def completion_arguments(parser: ArgumentParser) -> None:
    """Add the options of `completion`."""
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))
    parser.epilog = 'in ~/.bashrc or ~/.zshrc:\n  eval "$(killgate completion bash)"    # or zsh'


def completion(args: Namespace) -> int:
    """Print the completion script for a shell."""
    words = {name: words_of(name) for name in COMMANDS}
    if args.shell == "fish":
        output.say(*(line for name in COMMANDS for line in _fish(name, words[name])))
        return output.YES
    cases = (f'            {name}) words="{" ".join(words[name])}" ;;' for name in COMMANDS)
    if args.shell == "zsh":
        output.say("(( $+functions[compdef] )) || { autoload -U compinit && compinit; }")
        output.say("autoload -U bashcompinit && bashcompinit")
    output.say(_BASH.format(commands=" ".join(COMMANDS), cases="\n".join(cases)))
    return output.YES


def words_of(command: str) -> list[str]:
    """The words to complete after a command: its long options, and its arguments' choices."""
    words: list[str] = []
    for action in parsing.parser_for(command)._actions:  # argparse has no public list of them
        long = [option for option in action.option_strings if option.startswith("--")]
        words += long or map(str, action.choices or ())
    return words


def _fish(name: str, words: list[str]) -> list[str]:
    summary = COMMANDS[name].summary.replace("'", "\\'")
    inside = f"complete -c killgate -n '__fish_seen_subcommand_from {name}'"
    return [
        f"complete -c killgate -f -n __fish_use_subcommand -a {name} -d '{summary}'",
        *(f"{inside} {'-l ' + w[2:] if w.startswith('--') else '-a ' + w}" for w in words),
    ]
