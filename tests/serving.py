"""`foldwise serve` in a process of its own, on a free loopback port."""

import http.client
import json
import os
import re
import subprocess
import sys
from contextlib import closing, contextmanager


@contextmanager
def served(*words, **environment):
    """A function that makes one request, and returns the status, the JSON and the headers."""
    arguments = [sys.executable, "-m", "foldwise", "serve", *map(str, words), "--port", "0"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as server:
        try:
            port = int(re.search(r"127\.0\.0\.1:(\d+)", server.stderr.readline())[1])

            def request(path, body=None, **headers):
                with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
                    text = json.dumps(body) if isinstance(body, list | dict) else body
                    connection.request("GET" if body is None else "POST", path, text, headers)
                    response = connection.getresponse()
                    content = response.read()
                    is_json = response.headers["content-type"] == "application/json"
                    return response.status, json.loads(content) if is_json else content, response.headers

            yield request
        finally:
            server.terminate()
