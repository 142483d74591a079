"""What the manifests of Hermes's plugins parse to is kept from one start to the next."""

import json

import pytest
from support.environments import at_least

pytestmark = pytest.mark.skipif(not at_least(22), reason="it counts the calls of 0.22's parser")

START = """
    import json, hermes_yaml
    parsed, stock = [], hermes_yaml.safe_load

    def counting(source):
        parsed.append(source if isinstance(source, str) else source.name)
        return stock(source)

    hermes_yaml.safe_load = counting
    from hermes_cli import plugins
    plugins.discover_plugins()
    found = {each["name"]: each for each in plugins.get_plugin_manager().list_plugins()}
    manifests = {text for text in parsed if text.startswith("name:") or "/plugin.y" in text}
    print(json.dumps([{name: found[name]["description"] for name in found}, sorted(manifests)]))
"""
UNKEPT = {"dated": "name: dated\nsince: 2026-01-01\n", "broken": "name: [broken\n"}


def test_a_manifest_is_parsed_again_only_when_its_text_is_new(box):
    def start(**env):
        return json.loads(box.python(START, env=env).stdout)

    def write(name, text):
        (box.home / "plugins" / name).mkdir(exist_ok=True)
        (box.home / "plugins" / name / "plugin.yaml").write_text(text)

    kept = box.home / "sidecar/.cache/manifests"
    kept.write_bytes(b"damaged")
    box.write_offline_config("http://127.0.0.1:9/v1")
    for name, text in (UNKEPT | {"mine": "name: mine\ndescription: old\n"}).items():
        write(name, text)
    stock, every_manifest = start(HERMES_SIDECAR="off")
    assert start()[0] == stock and len(every_manifest) > 50

    write("mine", "name: mine\ndescription: new\n")
    found, parsed = start()

    assert found == stock | {"mine": "new"}
    assert "name: mine\ndescription: new\n" in parsed
    # Hermes also reads the manifests in the home, ours among them, in a place that is not sped up.
    assert all(any(name in text for name in (*UNKEPT, "mine", "sidecar")) for text in parsed)
    assert b"scripted-key" not in kept.read_bytes()
