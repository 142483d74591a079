"""A real Hermes with its code moved about, as upstream does, and installed from a checkout.

Every module goes into one package, and no alias stays at an old path.
"""

import re
import shutil
import zlib
from pathlib import Path

from install.venvs import copy_hermes, link_tree, site_packages, write_script
from support.box import Box
from support.environments import once

PACKAGE = "hermes_agent"
RENAMED = {"hermes_state": "persistence.holder", "run_agent": "runner", "model_tools": "calling"}
STORE = f"{PACKAGE}/persistence/holder.py"

# In 0.23 VACUUM is an operation of an admin object, which borrows the store.
ADMIN = """
from contextlib import closing

from .holder import StoreHolder


class MaintenanceAdmin:
    def _writer(self, operation):
        return closing(StoreHolder())

    def _page_pragmas(self):
        raise NotImplementedError

    def vacuum(self):
        with self._writer("vacuum") as holder:
            return holder.compact_file()
"""


def moved_hermes(python, folder):
    """Make a virtual environment and a checkout in the folder; return the Python and the checkout.

    The files are hard links, so change one with `pull`.
    """
    version = zlib.crc32(Path(__file__).read_bytes())
    made = once(f"{python.parents[1].name}-moved-{version:x}", lambda path: _make(python, path))
    checkout = folder / "checkout"
    link_tree(made / "checkout", checkout, lambda name: True)
    copy = copy_hermes(made / "venv/bin/python", folder / "venv")
    pull(site_packages(copy) / "editable.pth", lambda _: f"{checkout}\n")
    return copy, checkout


def pull(file, change):
    """Replace a file as git does."""
    text = change(file.read_text())
    file.unlink()
    file.write_text(text)


def _make(python, folder):
    copy = copy_hermes(python, folder / "venv")
    site, checkout = site_packages(copy), folder / "checkout"
    (record,) = site.glob("hermes_agent*.dist-info/RECORD")
    files = [line.split(",")[0] for line in record.read_text().splitlines()]
    modules = {_module(file) for file in files if file.endswith(".py")}
    tops = {module.partition(".")[0] for module in modules} - {""}
    rewrite = _Rewriter(modules, tops)
    for file in (file for file in files if _module(file).partition(".")[0] in tops):
        top, slash, rest = file.partition("/")
        target = checkout / (_new(_module(top)).replace(".", "/") + (slash + rest or ".py"))
        target.parent.mkdir(parents=True, exist_ok=True)
        if file.endswith(".py"):
            target.write_text(rewrite((site / file).read_text()))
        else:
            shutil.copy(site / file, target)
    for top in tops:
        shutil.rmtree(site / top) if (site / top).is_dir() else (site / f"{top}.py").unlink()
    for package in (PACKAGE, f"{PACKAGE}/persistence"):
        (checkout / package / "__init__.py").touch()
    (checkout / PACKAGE / "persistence/admin.py").write_text(ADMIN)
    (checkout / "pyproject.toml").write_text('[project]\nname = "hermes-agent"\n')

    (site / "editable.pth").write_text(f"{checkout}\n")
    pull(record, lambda _: "editable.pth,,\n")
    pull(record.with_name("entry_points.txt"), lambda text: text.replace("= ", f"= {PACKAGE}."))
    launcher = copy.with_name("hermes")
    write_script(launcher, rewrite(launcher.read_text()))

    # This shows that it still works as stock, and compiles it for the copies.
    run = Box(folder / "user", copy).chat([{"text": "Compiled."}], timeout=600)
    assert "Compiled." in run.stdout, run.stdout + run.stderr


def _module(file):
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _new(module):
    top, dot, rest = module.partition(".")
    top = RENAMED.get(top) or top.replace("hermes_state_", "persistence.")
    return f"{PACKAGE}.{top}{dot}{rest}"


class _Rewriter:
    def __init__(self, modules, tops):
        self.modules = modules
        name = rf"(?:{'|'.join(tops)})\b(?:\.\w+)*"
        self.statement = re.compile(rf"(from|import) ({name})( import| as |(?= *(?:#|\n)))")
        self.quoted = re.compile(rf"""(?<=["'])({name})(["']|\.{{)""")

    def __call__(self, source):
        source = self.quoted.sub(self._quoted, self.statement.sub(self._statement, source))
        source = source.replace("def vacuum(", "def compact_file(")
        return source.replace("SessionDB", "StoreHolder")

    @staticmethod
    def _statement(found):
        keyword, module, rest = found.groups()
        if rest:
            return f"{keyword} {_new(module)}{rest}"
        before = found.string[found.string.rfind("\n", 0, found.start()) + 1 : found.start()]
        if before.strip() or keyword == "from":
            return found[0]
        top = module.partition(".")[0]
        return f"import {_new(module)}; import {_new(top)} as {top}"

    def _quoted(self, found):
        """Hermes imports many modules by name. A plain word, such as "cli", is something else."""
        name, after = found.groups()
        is_plain = name == "hermes_cli" or name.isalpha()
        is_module = name in self.modules and (after == ".{" or not is_plain)
        is_setting = name in ("agent", "plugins", "gateway") and after == ".{"
        return _new(name) + after if is_module and not is_setting else found[0]
