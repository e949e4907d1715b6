"""A client of `rectool serve` that holds each exchange to docs/openapi.yaml."""

import http.client
import json
import socket

import jsonschema
import yaml
from harness import ROOT
from prometheus_client.parser import text_string_to_metric_families

API = yaml.safe_load((ROOT / "docs/openapi.yaml").read_text())


def conforms(value, content, media_type):
    schema = content[media_type]["schema"] | {"components": API["components"]}
    jsonschema.Draft202012Validator(schema).validate(value)


class Server:
    def __init__(self, processes, *options, directory="run"):
        self.process = processes.start("serve", "--run", directory, "--listen", "127.0.0.1:0", *options)
        self.address = self.process.stdout.readline().strip()
        assert self.address, self.process.stderr.read()
        self.port = int(self.address.split(":")[1])

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def raw(self, first_bytes=b""):
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        connection.sendall(first_bytes)
        return connection

    def call(self, path, request=None, status=200, headers=None, connection=None):
        method = "GET" if request is None else "POST"
        client = connection or self.connect()
        body = request if request is None or isinstance(request, bytes) else json.dumps(request).encode()
        client.request(method, path, body, headers or {})
        response = client.getresponse()
        text = response.read().decode()
        if not connection:
            client.close()
        assert response.status == status, text
        media_type = response.getheader("Content-Type").split(";")[0]
        answer = json.loads(text) if media_type == "application/json" else text
        if status not in (404, 405):
            operation = API["paths"][path][method.lower()]
            described = operation["responses"].get(str(status)) or operation["responses"][f"{status // 100}XX"]
            described = API["components"]["responses"].get(described.get("$ref", "").split("/")[-1], described)
            conforms(answer, described["content"], media_type)
            if status == 200 and isinstance(request, dict):
                conforms(request, operation["requestBody"]["content"], "application/json")
        return answer

    def metrics(self):
        families = text_string_to_metric_families(self.call("/metrics"))
        return {
            (sample.name.removeprefix("rectool_"), *sample.labels.values()): sample.value
            for family in families
            for sample in family.samples
        }

    def stop(self):
        """Gives its log."""
        self.process.terminate()
        log = self.process.communicate(timeout=60)[1]
        assert self.process.returncode == 0, log
        return log


def status_of(connection):
    return int(connection.makefile("rb").readline().split()[1])
