"""OAuth issuers on loopback, and the OAUTHBEARER exchange."""

import base64
import http.server
import json
import os
import ssl
import struct
import subprocess
import threading
import time
import urllib.error
import urllib.parse
import urllib.request

from joserfc import jwk, jwt

from support.kafka import FAST_STARTUP_FLAGS, get_classpath
from support.processes import find_free_ports, wait_until
from support.wire import encode_bytes, encode_string

AUDIENCE = "kafka"
CLIENT_ID, CLIENT_SECRET = "shop", "hunter2-s3cret"
OAUTH_PACKAGE = "org.apache.kafka.common.security.oauthbearer"


def encode_part(content):
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def remove_signature(token):
    return f"{encode_part({'alg': 'none'})}.{token.split('.')[1]}."


def make_broker_configs(issuer):
    return {"sasl.enabled.mechanisms": "SCRAM-SHA-512,PLAIN,OAUTHBEARER",
            "sasl.oauthbearer.jwks.endpoint.url": issuer.jwks_url, "sasl.oauthbearer.expected.issuer": issuer.url,
            "sasl.oauthbearer.expected.audience": f"other-cluster,{AUDIENCE}",
            "sasl.oauthbearer.clock.skew.seconds": 0}


def parse_authenticate_response(response):
    """Returns the error code, the error message, the token and the session lifetime of a version 1 response."""
    error_code, message_size = struct.unpack_from(">hh", response)
    token_position = 4 + max(message_size, 0)
    return (error_code, response[4:token_position].decode(), response[token_position + 4:-8],
            int.from_bytes(response[-8:], "big"))


def authenticate_bearer(connection, token, authorization_id=""):
    """Returns the session lifetime in milliseconds, the error message, or None if the broker has disconnected."""
    assert connection.exchange_request(17, 1, encode_string("OAUTHBEARER"))[:2] == b"\0\0"
    message = f"n,{authorization_id and 'a=' + authorization_id},\1auth=Bearer {token}\1traceId=1\1\1"
    if (response := connection.exchange_request(36, 1, encode_bytes(message.encode()))) is None:
        return None
    error_code, error_message, challenge, lifetime = parse_authenticate_response(response)
    if challenge:
        assert (error_code, json.loads(challenge), lifetime) == (0, {"status": "invalid_token"}, 0)
        error_code, error_message, _, _ = parse_authenticate_response(
            connection.exchange_request(36, 1, encode_bytes(b"\1")))
        assert error_code == 58
    return error_message if error_code else lifetime


class Issuer:
    """Serves /jwks, and /token for CLIENT_ID. A `with` block runs the server, with HTTPS if it has a `certificate`."""

    def __init__(self, certificate=None):
        self.keys = {"first": jwk.ECKey.generate_key("P-256")}
        self.token_lifetime_seconds = 3600
        self.is_available = True
        self.requests = []  # The path and the form of each.
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), IssuerRequestHandler)
        self.server.issuer = self
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server.server_port}"
        self.jwks_url, self.token_url = f"{self.url}/jwks", f"{self.url}/token"

    def get_key_set(self):
        return {"keys": [key.as_dict(private=False, kid=key_id) for key_id, key in self.keys.items()]}

    def issue_token(self, key_id="first", algorithm="ES256", key=None, **claims):
        """A claim of None is omitted."""
        claims = {"iss": self.url, "aud": AUDIENCE, "sub": CLIENT_ID, "exp": time.time() + self.token_lifetime_seconds,
                  **claims}
        return jwt.encode({"alg": algorithm, "kid": key_id},
                          {name: value for name, value in claims.items() if value is not None},
                          key or self.keys[key_id], algorithms=[algorithm])

    def count_requests(self, path):
        return sum(request_path == path for request_path, _ in self.requests)

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()


class IssuerRequestHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        issuer = self.server.issuer
        form = dict(urllib.parse.parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        issuer.requests.append((self.path, form))
        credentials = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        if not issuer.is_available:
            self.send_json(503, {})
        elif self.path == "/jwks":
            self.send_json(200, issuer.get_key_set())
        elif credentials == f"{CLIENT_ID}:{CLIENT_SECRET}" and form["grant_type"] == "client_credentials":
            self.send_json(200, {"access_token": issuer.issue_token(), "expires_in": issuer.token_lifetime_seconds})
        else:
            self.send_json(401, {"error": "invalid_client", "error_description": f"unknown client {credentials}"})

    do_POST = do_GET

    def send_json(self, status, document):
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class MockOAuth2Server:
    """no.nav.security:mock-oauth2-server. The scope of a request selects its token: valid, expired or elsewhere."""

    def __init__(self, directory):
        self.log_path = directory / "issuer.log"
        self.port = find_free_ports(1)[0]
        self.url = f"http://127.0.0.1:{self.port}/mq"
        self.jwks_url, self.token_url = f"{self.url}/jwks", f"{self.url}/token"
        self.process = None

    def request_token(self, scope):
        form = {"grant_type": "client_credentials", "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET,
                "scope": scope}
        with urllib.request.urlopen(self.token_url, urllib.parse.urlencode(form).encode(), 60) as response:
            return json.load(response)["access_token"]

    def is_ready(self):
        assert self.process.poll() is None, self.log_path.read_text()
        try:
            return self.request_token("valid")
        except urllib.error.URLError:
            return False

    def __enter__(self):
        claims_by_scope = {"valid": {}, "expired": {"exp": int(time.time()) - 3600}, "elsewhere": {"aud": ["billing"]}}
        mappings = [{"requestParam": "scope", "match": scope, "claims": {"sub": CLIENT_ID, "aud": [AUDIENCE], **claims}}
                    for scope, claims in claims_by_scope.items()]
        config = {"httpServer": "NettyWrapper", "tokenCallbacks": [{"issuerId": "mq", "requestMappings": mappings}]}
        environment = {**os.environ, "SERVER_HOSTNAME": "127.0.0.1", "SERVER_PORT": str(self.port),
                       "JSON_CONFIG": json.dumps(config)}
        with open(self.log_path, "w") as log_file:
            self.process = subprocess.Popen(["java", *FAST_STARTUP_FLAGS, "-cp", get_classpath("oauth-issuer-pom.xml"),
                                             "no.nav.security.mock.oauth2.StandaloneMockOAuth2ServerKt"],
                                            env=environment, stdin=subprocess.DEVNULL, stdout=log_file, stderr=log_file)
        try:
            wait_until(self.is_ready, "the OAuth issuer", timeout=180, poll_interval=0.2)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
