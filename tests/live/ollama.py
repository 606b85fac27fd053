"""Five seats vote through a real Ollama server, while the real console shows them.

It starts its own server on a loopback port, with a scratch model folder. The model is far too
small to judge anything: this proves the wire, not the wisdom.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import httpx

sys.path.insert(0, str(Path(__file__).parent.parent))

from support.council import NAMES, table
from support.postgres import free_port
from support.shell import PROGRAM, Shell
from support.terminal import Terminal
from support.waiting import wait_until

MODEL = "https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main"
FILES = (
    "config.json",
    "generation_config.json",
    "merges.txt",
    "model.safetensors",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.json",
)
TEMPLATE = (
    "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}"
    "<|im_start|>assistant\n"
)


def serve(folder, stack):
    address = f"127.0.0.1:{free_port()}"
    env = {**os.environ, "HOME": str(folder), "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}
    env["OLLAMA_MODELS"] = str(folder / "models")
    env["OLLAMA_CONTEXT_LENGTH"] = "2048"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": env, "cwd": folder}
    stack.callback(stack.enter_context(subprocess.Popen(["ollama", "serve"], **quiet)).terminate)
    (folder / "model").mkdir()
    for name in FILES:
        answer = httpx.get(f"{MODEL}/{name}", follow_redirects=True, timeout=300)
        (folder / "model" / name).write_bytes(answer.raise_for_status().content)
    (folder / "Modelfile").write_text(f'FROM ./model\nTEMPLATE """{TEMPLATE}"""\n')
    wait_until(lambda: subprocess.run(["ollama", "list"], **quiet).returncode == 0)
    subprocess.run(["ollama", "create", "small"], check=True, **quiet)
    return f"http://{address}"


def main():
    if not shutil.which("ollama"):
        sys.exit("This needs `ollama` on PATH.")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        model = {"provider": "ollama", "model": "small", "base_url": serve(folder, stack)}
        seats = "".join(table("[council.seats]", name=n, max_tokens=600, **model) for n in NAMES)
        # This seat does not say that its server is Ollama, so killgate has to find that out.
        one_seat = {**model, "name": "alone", "max_tokens": 5, "provider": "openai"}
        kg = Shell(folder / "home").init(table("council", timeout="10m") + seats)
        console = stack.enter_context(Terminal([PROGRAM], kg.environment(), 100, 30))
        console.seen("killgate")
        deciding = kg.start("decide", "--json", "print today's date", "--", "date")
        console.seen("print today's date")
        while deciding.poll() is None:
            console.listen(0.5)
        decision = json.loads(deciding.stdout.readline())
        console.seen("authorized" if decision["status"] == "authorized" else "halted")
        (folder / "long.txt").write_text("the cat sat on the mat. " * 400)
        kg.apply(table("council", timeout="10m") + table("[council.seats]", **one_seat))
        [cut] = kg.json("decide", "post this", "--payload", folder / "long.txt")["votes"]
    print(console.text())
    valid = [vote for vote in decision["votes"] if not vote["fault"]]
    answered = [vote for vote in decision["votes"] if vote["tokens_out"]]
    print(
        f"{len(answered)} of 5 seats answered, {len(valid)} with a valid vote: {decision['status']}"
    )
    print(f"A payload longer than the context: {cut['problem']}")
    shown = all(name in console.text() for name in NAMES)
    sys.exit(len(answered) != len(NAMES) or not shown or "longer than" not in cut["problem"])


if __name__ == "__main__":
    main()
