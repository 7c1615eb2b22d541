"""A server on a free port of the loopback, in a thread of the tests' own process."""

import http.client
import json
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass

from fairseq_neuron_steer.serving.app import build_app
from fairseq_neuron_steer.serving.guards import Access
from fairseq_neuron_steer.serving.server import listen, server_for


@dataclass
class Client:
    port: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/"

    def start(self, path, body=None, **headers):
        """The connection, with the request sent and its answer unread. A dict is sent as JSON."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        content = json.dumps(body) if isinstance(body, dict) else body
        headers = {"Content-Type": "application/json"} | {name.replace("_", "-"): v for name, v in headers.items()}
        connection.request("GET" if body is None else "POST", path, content, headers)
        return connection

    def ask(self, path, body=None, **headers):
        return answer_of(self.start(path, body, **headers))

    def get(self, path, **body):
        status, answer = self.ask(path, body or None)
        assert status == 200, answer
        return answer

    def texts(self, **body):
        return [result["text"] for result in self.get("/translate", **body)["results"]]

    def await_requests(self, count):
        eventually(lambda: self.get("/health")["requests"] == count)


def answer_of(connection):
    with closing(connection), connection.getresponse() as reply:
        is_json = reply.headers.get_content_type() == "application/json"
        return reply.status, json.load(reply) if is_json else reply.read().decode()


def eventually(holds):
    """The limit only ends a test that would hang."""
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def serving(loaded, access=None, queue=128):
    with listen("127.0.0.1", 0) as listener:
        server = server_for(build_app(*loaded, access or Access(), queue))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield Client(listener.getsockname()[1])
        finally:
            server.should_exit = True
            thread.join()
