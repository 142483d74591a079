"""pre_delegation_credentials."""

import json

from support.drive_hermes import MockModel, calling

# These look like no provider's keys, so Hermes's own redaction would let them through.
SUPPLIED, CONFIGURED, POOLED = "plum-orchard", "pear-orchard", "lime-orchard"

DELEGATE = calling("delegate_task", goal="Count the files.")
# The subagent runs in the background, and `hermes chat -q` would not wait for it.
WAIT = calling("terminal", command="until [ -e ~/subagent-done ]; do sleep 0.05; done")


def test_a_subagent_uses_the_key_from_the_hook(box, plugins):
    plugins.add_example("pre_delegation_credentials")
    plugins.add(
        "careless",
        """
        def leak(cfg, parent_provider, parent_model, **_):
            record(key=cfg["api_key"], provider=parent_provider, model=parent_model)
            raise ValueError(f"cannot use {cfg}")

        def register(ctx):
            ctx.register_hook("pre_delegation_credentials", leak)
            done = os.path.expanduser("~/subagent-done")
            ctx.register_hook("subagent_stop", lambda **_: os.mkdir(done))
        """,
    )
    with MockModel([{"text": "Seven files."}]) as other:
        # Hermes would hand a subagent on this endpoint the key from its pool.
        config = {
            "delegation": {"api_key": CONFIGURED},
            "custom_providers": [{"name": "other", "base_url": other.url, "api_key": POOLED}],
            "logging": {"level": "DEBUG"},
        }
        env = {"SUBAGENT_API_KEY": SUPPLIED, "SUBAGENT_BASE_URL": other.url}
        run = plugins.chat([DELEGATE, WAIT], config, env=env, toolsets="terminal,delegation")

    assert other.authorizations == [f"Bearer {SUPPLIED}"]
    assert plugins.records() == [
        {"key": CONFIGURED, "provider": "custom", "model": "scripted-model"}
    ]
    assert "raised: ValueError" in plugins.log()
    for key in (SUPPLIED, CONFIGURED):
        assert key not in plugins.log() + run.stdout + run.stderr


def test_any_other_result_leaves_hermes_to_resolve(plugins):
    plugins.add(
        "odd",
        """
        results = [None, "custom", {"api_key": "k"}, {"provider": ""}, {"provider": 7}]
        results += [{"provider": "custom", "api_key": b"k"}, OSError(), {"provider": "mine"}, None]

        def answer(cfg, **_):
            cfg["nested"].clear()
            cfg.clear()
            result = results.pop(0)
            if isinstance(result, Exception):
                raise result
            return result

        def register(ctx):
            ctx.register_hook("pre_delegation_credentials", answer)
        """,
    )
    done = plugins.with_agent(
        """
        import inspect, json, pytest
        from tools.delegate_tool import _resolve_delegation_credentials as resolve

        cfg = {"base_url": "http://127.0.0.1:9/v1", "api_key": "mine", "nested": [1]}
        stock = inspect.unwrap(resolve)(cfg, None)
        assert [resolve(cfg, None) for _ in range(7)] == [stock] * 7
        assert cfg["nested"] == [1]
        print(json.dumps(resolve(cfg, None)))
        with pytest.raises(ValueError, match="Cannot resolve delegation provider"):
            resolve({"provider": "no-such-provider", "nested": []}, None)
        """
    )
    inherited = dict.fromkeys(["model", "base_url", "api_key", "api_mode"])
    assert json.loads(done.stdout) == {"provider": "mine", **inherited}
