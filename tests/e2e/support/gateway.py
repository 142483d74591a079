"""A real `hermes gateway run`, with its API server on loopback."""

import json
import socket
import urllib.request
from contextlib import suppress

from .box import wait_until

KEY = "a-test-key-0123456789abcdef0123456789"


class Gateway:
    """The home's config must already name a model."""

    def __init__(self, box):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        env = {"API_SERVER_ENABLED": "1", "API_SERVER_KEY": KEY, "API_SERVER_PORT": str(self.port)}
        self.process = box.spawn(box.interpreter.with_name("hermes"), "gateway", "run", env=env)
        wait_until(lambda: self.request("/health"), "the gateway listens", 200)

    def request(self, path, body=None):
        headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
        url = f"http://127.0.0.1:{self.port}{path}"
        asked = urllib.request.Request(url, body and json.dumps(body).encode(), headers)
        with suppress(OSError):
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return json.load(opener.open(asked))

    def say(self, text):
        body = {"messages": [{"role": "user", "content": text}]}
        return self.request("/v1/chat/completions", body)["choices"][0]["message"]["content"]

    def stop(self):
        self.process.terminate()
        self.process.wait()
