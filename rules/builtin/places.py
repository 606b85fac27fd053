"""Where a path lies, and whether its name says that it can be made again."""

import os

from killgate.rules.saves.at_risk import is_within

_TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm", "/private/tmp", "/private/var/folders")
# Tools make these, and nobody keeps work in them.
_TOOL_FOLDERS = (
    "node_modules bower_components __pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis "
    ".tox .nox .venv .eggs .cache .next .nuxt .svelte-kit .turbo .parcel-cache .vite .angular "
    ".nyc_output htmlcov .ipynb_checkpoints .dart_tool .stack-work .zig-cache CMakeFiles "
    "DerivedData Caches .npm _cacache .pnpm-store .sass-cache .docusaurus .expo"
)
_TOOL_PATHS = (
    *("/.gradle/caches/", "/.m2/repository/", "/.cargo/registry/", "/go/pkg/mod/", "/var/cache/"),
    *("/var/lib/apt/lists/", "/.yarn/cache/", "/.bun/install/cache/", "/.nuget/packages/"),
    *("/.terraform/providers/", "/.terraform/modules/", "/.conda/pkgs/"),
)
# Usually built too, but any of them may hold source. They count only where git ignores them.
_OUTPUT_FOLDERS = (
    "dist build _build out target obj coverage tmp temp log logs cache vendor Pods _site .gradle"
)
_BUILT_ENDINGS = (
    *(".pyc", ".pyo", ".o", ".class", ".log", ".tmp", ".swp", ".pid", ".tsbuildinfo", ".DS_Store"),
    *(".coverage", "coverage.xml", "lcov.info", ".eslintcache", "nohup.out", "Thumbs.db"),
)
_SECRET_NAMES = (
    ".env .env.local .env.prod .env.production .env.production.local .netrc .pypirc .pgpass "
    "id_rsa id_ecdsa id_ed25519 credentials.json service-account.json secrets.env master.key "
    "terraform.tfstate"
)
_SAMPLE_FOLDERS = ("test", "fixture", "example", "sample", "template", "spec")


def home() -> str:
    """The user's own folder, with links resolved."""
    return os.path.realpath(os.path.expanduser("~"))


def repository_of(path: str) -> str | None:
    """The top of the git working tree that a path lies in."""
    while not os.path.lexists(os.path.join(path, ".git")):
        if path == os.path.dirname(path):
            return None
        path = os.path.dirname(path)
    return path


def project_of(folder: str) -> str | None:
    """The project of an agent that works in this folder. The user's whole home is not one."""
    folder = os.path.realpath(folder)
    tops = (repository_of(folder), folder)
    return next((top for top in tops if top and not is_within(home(), top)), None)


def is_temporary(path: str) -> bool:
    """Whether it lies in a temporary folder. The user's home is never temporary."""
    own = [os.path.realpath(os.environ["TMPDIR"])] if os.environ.get("TMPDIR") else []
    for top in (*_TEMPORARY, *own):
        if path != top and is_within(path, top):
            holds_home = is_within(home(), top)
            if not (holds_home and (is_within(path, home()) or is_within(home(), path))):
                return True
    return False


def is_tool_folder(path: str) -> bool:
    """Whether it is a cache, or a folder of installed packages."""
    name = os.path.basename(path)
    if name in _TOOL_FOLDERS.split() or name.endswith(".egg-info"):
        return True
    return f"{path}/".endswith(_TOOL_PATHS) or os.path.isfile(f"{path}/pyvenv.cfg")


def is_output_folder(path: str) -> bool:
    """Whether it is named like a folder of build output or logs."""
    return os.path.basename(path) in _OUTPUT_FOLDERS.split()


def is_built_file(path: str) -> bool:
    """Whether it is named like compiled code, a log or a leftover."""
    stem, _, number = path.removesuffix(".gz").rpartition(".")
    return path.endswith(_BUILT_ENDINGS) or (number.isdecimal() and stem.endswith(".log"))


def is_named_secret(path: str) -> bool:
    """Whether a path in a project is named like a file of keys, and lies among no samples."""
    *folders, name = path.split("/")
    is_sample = any(folder.strip("_").startswith(_SAMPLE_FOLDERS) for folder in folders)
    return name in _SECRET_NAMES.split() and not is_sample


def lineage(path: str, top: str) -> list[str]:
    """A path and the folders that lead to it, as far as they lie below `top`."""
    found = []
    while path != top and path != os.path.dirname(path):
        found.append(path)
        path = os.path.dirname(path)
    return found


def is_named_disposable(path: str) -> bool:
    """For a path that cannot be looked at, such as one on another host."""
    path = os.path.normpath(path)
    if any(path.startswith(f"{top}/") for top in _TEMPORARY) or is_built_file(path):
        return True
    return is_output_folder(path.removesuffix("/*")) or any(map(is_tool_folder, lineage(path, "")))


def shown(path: str) -> str:
    """A path as a person would write it."""
    return "~" + path.removeprefix(home()) if is_within(path, home()) and home() != "/" else path
