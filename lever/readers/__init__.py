"""Flag readers for programs that should not depend on killgate.

`killgate reader` prints one of the templates in this folder, with the home's path filled in.
"""

import json
import re
import shlex
from pathlib import Path

from killgate.core.home import Home

LANGUAGES = ("sh", "js", "ts", "python")
_TYPES = "«(.*?)»"  # in the JavaScript template, these marks enclose text for TypeScript only
_EXPORTS = "{ exitIfPaused, isPaused }"
_IMPORT = 'import * as fs from "node:fs";'
_REQUIRE_OR_IMPORT = """\
// Named *.cjs, it serves both require() and import. `--esm` prints a plain ES module.
const fs = typeof require === "function" ? require("fs") : process.getBuiltinModule("fs");"""


def source(home: Home, language: str, *, esm: bool = False) -> str:
    """Return the source of a reader in one of `LANGUAGES`, for this home."""
    path = str(home.path)
    fields = {"LANGUAGE": language}
    if language == "sh":
        text, fields["HOME"] = _template("sh"), shlex.quote(path)
    elif language == "python":
        text, fields["HOME"] = _template("py"), ascii(path)
    else:
        text = re.sub(_TYPES, r"\1" if language == "ts" else "", _template("js"))
        is_module = esm or language == "ts"
        fields["HOME"] = json.dumps(path)
        fields["IMPORT"] = _IMPORT if is_module else _REQUIRE_OR_IMPORT
        fields["EXPORT"] = (
            f"export {_EXPORTS};"
            if is_module
            else f'if (typeof module === "object") module.exports = {_EXPORTS};'
        )
    return re.sub("@([A-Z_]+)@", lambda match: fields[match[1]], text)


def _template(extension: str) -> str:
    return Path(__file__).with_name(f"reader.{extension}.tmpl").read_text("utf-8")
