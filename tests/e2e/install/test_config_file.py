"""config.yaml through `setup` and `uninstall`, judged by Hermes's own reader and writer."""

import json
import stat

import pytest

COMMENTED = """\
# My settings: café
model:
  default: "x"   # the cheap one

plugins:
  enabled:
  - other  # keep
  # - retired
"""


def settings(box):
    code = """
        import json
        from hermes_cli import config
        current, latest = config.check_config_version()
        print(json.dumps(config.read_raw_config() | {"outdated": current < latest}))
    """
    return json.loads(box.python(code).stdout)


@pytest.mark.parametrize(
    "original",
    [
        COMMENTED.encode(),
        COMMENTED.replace("\n", "\r\n").encode("utf-8-sig"),
        json.dumps({"model": {"default": "x"}, "plugins": {"enabled": []}}, indent=2).encode(),
    ],
    ids=["comments", "windows", "json"],
)
def test_only_our_name_comes_and_goes(own_box, original):
    box, file = own_box, own_box.home / "config.yaml"
    file.write_bytes(original)
    expected = settings(box)
    expected["plugins"]["enabled"].append("hermes-sidecar")

    box.setup()
    assert settings(box) == expected

    box.sidecar("uninstall")
    assert file.read_bytes() == original


def test_a_file_that_hermes_wrote(bare_box):
    code = """
        from hermes_cli import config
        settings = config.load_config()
        settings["agent"]["system_prompt"] = "Be brief.\\n\\nSay 'no' often. \\n"
        settings["plugins"] = {"enabled": [], "disabled": ["hermes-sidecar", "other"]}
        config.save_config(settings)
    """
    bare_box.python(code)
    before = settings(bare_box)

    assert "removed hermes-sidecar from plugins.disabled" in bare_box.setup().stdout

    plugins = {"enabled": ["hermes-sidecar"], "disabled": ["other"]}
    assert settings(bare_box) == before | {"plugins": plugins}


def test_a_new_file_is_not_taken_for_an_outdated_one(box):
    assert not settings(box)["outdated"]


def test_a_linked_file_stays_linked_and_keeps_its_mode(bare_box):
    target, link = bare_box.root / "dotfiles.yaml", bare_box.home / "config.yaml"
    target.write_text(COMMENTED)
    target.chmod(0o640)
    link.symlink_to(target)

    bare_box.setup()

    assert link.is_symlink()
    assert "  - hermes-sidecar\n" in target.read_text()
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


@pytest.mark.parametrize(
    ("content", "mode", "cause"),
    [
        (b"a: 1\n\tb: 2\n", 0o600, "line 2"),
        ("a: 1\n".encode("utf-16"), 0o600, "not UTF-8"),
        (b"a: 1\n", 0o444, "read-only"),
    ],
)
def test_a_file_that_cannot_be_edited_is_kept_and_other_homes_go_on(bare_box, content, mode, cause):
    box, file = bare_box, bare_box.home / "config.yaml"
    file.write_bytes(content)
    file.chmod(mode)
    (box.home / "profiles/other").mkdir(parents=True)

    done = box.sidecar("setup", "--python", box.interpreter, check=False)

    assert done.returncode == 1
    assert str(file) in done.stderr and cause in done.stderr
    assert file.read_bytes() == content
    assert "hermes-sidecar" in (box.home / "profiles/other/config.yaml").read_text()
