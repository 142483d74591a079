"""A chat service on loopback that speaks ntfy's protocol, for which Hermes has an adapter."""

import json
import queue
import threading
import uuid
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ChatService(ThreadingHTTPServer):
    """Use as a context manager. While `is_down`, it refuses what Hermes sends."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.received, self.refused, self.is_down = defaultdict(list), [], False
        self.listeners = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        for listener in self.listeners.values():
            listener.put(None)
        self.shutdown()
        self.server_close()

    def settings(self, topic):
        """The `.env` of a Hermes home whose home channel is this topic."""
        url = f"http://127.0.0.1:{self.server_port}"
        values = {"SERVER_URL": url, "TOPIC": topic, "HOME_CHANNEL": topic, "ALLOWED_USERS": topic}
        return "".join(f"NTFY_{name}={value}\n" for name, value in values.items())

    def say(self, topic, text):
        message = {"event": "message", "id": uuid.uuid4().hex, "topic": topic, "message": text}
        self.listeners[topic].put(message)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        messages = self.server.listeners[self.path.split("/")[1]] = queue.SimpleQueue()
        self.send_response(200)
        self.end_headers()
        with suppress(OSError):
            while message := messages.get():
                self.wfile.write(json.dumps(message).encode() + b"\n")

    def do_POST(self):
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        is_down = self.server.is_down
        (self.server.refused if is_down else self.server.received[self.path[1:]]).append(text)
        self.send_response(503 if is_down else 200)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"{}")
