"""Throwaway copies of a Hermes installation, and questions to ask of one."""

import contextlib
import os
import shutil


def copy_hermes(python, venv):
    """Copy Hermes's environment without the sidecar; return its Python."""
    source = python.parents[1]
    ours = shutil.ignore_patterns("hermes_sidecar*", ".hermes_sidecar*", "*.pyc.*")
    shutil.copytree(source, venv, symlinks=True, ignore=ours, copy_function=_link_or_copy)
    launcher = venv / "bin/hermes"
    script = launcher.read_text().replace(str(source), str(venv))
    launcher.unlink()
    write_script(launcher, script)
    return venv / "bin/python"


def link_tree(source, target, is_wanted):
    """Copy the wanted entries of a folder, sharing their disk space."""

    def unwanted(folder, names):
        top = folder == str(source)
        return [name for name in names if ".pyc." in name or (top and not is_wanted(name))]

    shutil.copytree(str(source), target, ignore=unwanted, copy_function=_link_or_copy)


def _link_or_copy(source, target):
    with contextlib.suppress(OSError):
        return os.link(source, target)
    return shutil.copy2(source, target)


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def site_packages(python):
    return next(python.parents[1].glob("lib/python3*/site-packages"))


def installed(python):
    """The names that the sidecar has put into site-packages."""
    return sorted(path.name for path in site_packages(python).glob("*hermes_sidecar*"))


def is_proxied(box, home=None):
    """Whether a new Python process reaches a home's state.db through a daemon."""
    code = """
        import sqlite3, sys
        connection = sqlite3.connect(sys.argv[1])
        connection.execute("SELECT 1")
        shim = sys.modules.get("hermes_sidecar.shim")
        print(bool(shim and shim.is_proxied(connection)))
    """
    return box.python(code, (home or box.home) / "state.db").stdout == "True\n"


def load_plugins(box, **options):
    """Run Hermes's own plugin loader. Stdout says how our plugin was found, if it was loaded."""
    code = """
        from hermes_cli import plugins
        plugins.discover_plugins()
        for plugin in plugins.get_plugin_manager().list_plugins():
            if plugin["name"] == "hermes-sidecar" and plugin["enabled"]:
                print(plugin["source"])
    """
    return box.python(code, **options)


def snapshot(*folders):
    """Each file's identity and time, to show that nothing was written."""
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    kept = [path for path in files if not {"__pycache__", ".cache"} & set(path.parts[-3:])]
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in kept}
