"""TLS, client certificates and tokens, by grpcio and by the client's own HTTP/2."""

import logging
import os
import re
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from support import BUILD, QUICK, ROOT, Server, run, serve

import costate
from costate._endpoint import Endpoint

LARGE = np.ones((100_000, 2))


def streamed(client: costate.Client) -> costate.Decision:
    with client.stream("small") as stream:
        return stream.act(0, [1, 1])


each_way = pytest.mark.parametrize(
    "decide",
    [
        lambda client: client.act("small", 0, [1, 1]),
        lambda client: client.act("small", 0, LARGE),
        streamed,
    ],
    ids=["unary", "bulk", "stream"],
)
Decide = Callable[[costate.Client], costate.Decision]


@dataclass
class Secrets:
    """A folder with NAME.pem and NAME.key for two authorities, a server and a client."""

    folder: Path
    tokens: dict[str, str]

    def __truediv__(self, file: str) -> Path:
        return self.folder / file


def certify(folder: Path, name: str, *extensions: str) -> None:
    """With no extensions it makes an authority, and otherwise what the authority `ca` signs."""
    command = f"openssl req -x509 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem"
    command += " -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    if extensions:
        command += " -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:false"
    run(*command.split(), *(word for text in extensions for word in ("-addext", text)), cwd=folder)


@pytest.fixture(scope="module")
def secrets(tmp_path_factory: pytest.TempPathFactory) -> Secrets:
    folder = tmp_path_factory.mktemp("secrets")
    certify(folder, "ca")
    certify(folder, "other")
    certify(folder, "server", "subjectAltName=IP:127.0.0.1")
    certify(folder, "client", "extendedKeyUsage=clientAuth")
    issue = [BUILD / "costate", "token", "test", "--tokens", folder / "tokens", "--role"]
    return Secrets(folder, {role: run(*issue, role).strip() for role in ("act", "admin")})


def guarded(folder: Path, secrets: Secrets, *options: str | Path) -> Iterator[Server]:
    tls = ["--tls-cert", secrets / "server.pem", "--tls-key", secrets / "server.key"]
    with serve(folder, *tls, "--tokens", secrets / "tokens", *options) as server:
        with costate.Client(server.unix_address, token=secrets.tokens["admin"]) as admin:
            admin.train("lq", {"dim": 2, "horizon": 2}, name="small", **QUICK)
        yield server


@pytest.fixture(scope="module")
def tls(tmp_path_factory: pytest.TempPathFactory, secrets: Secrets) -> Iterator[Server]:
    plugins = tmp_path_factory.mktemp("plugins")
    yield from guarded(tmp_path_factory.mktemp("tls"), secrets, "--plugins", plugins)


@pytest.fixture(scope="module")
def mutual(tmp_path_factory: pytest.TempPathFactory, secrets: Secrets) -> Iterator[Server]:
    yield from guarded(
        tmp_path_factory.mktemp("mutual"), secrets, "--client-ca", secrets / "ca.pem"
    )


@each_way
def test_a_token_over_tls(
    tls: Server, secrets: Secrets, decide: Decide, caplog: pytest.LogCaptureFixture
) -> None:
    caplog.set_level(logging.DEBUG)
    token = secrets.tokens["act"]
    with costate.Client(tls.address, ca=secrets / "ca.pem", token=token) as client:
        assert decide(client).policy == "small:1"
        assert token not in caplog.text + repr(client) + repr(vars(client))


@each_way
@pytest.mark.parametrize("token", ["", "not-a-token"])
def test_a_stranger_is_refused(tls: Server, secrets: Secrets, decide: Decide, token: str) -> None:
    client = costate.Client(tls.address, ca=secrets / "ca.pem", token=token)
    with client, pytest.raises(costate.Unauthenticated, match="token") as raised:
        decide(client)
    assert "not-a-token" not in str(raised.value)


@each_way
@pytest.mark.parametrize(
    ("host", "ca"), [("127.0.0.1", "other.pem"), ("127.0.0.1", None), ("localhost", "ca.pem")]
)
def test_the_server_must_prove_its_name(
    tls: Server, secrets: Secrets, decide: Decide, host: str, ca: str | None
) -> None:
    address = f"https://{tls.address.replace('127.0.0.1', host)}"
    client = costate.Client(address, ca=ca and secrets / ca, token=secrets.tokens["act"])
    with client, pytest.raises(costate.Unavailable):
        decide(client)


@each_way
def test_mutual_tls(mutual: Server, secrets: Secrets, decide: Decide) -> None:
    identity = {"cert": secrets / "client.pem", "key": secrets / "client.key"}
    with costate.Client(mutual.address, ca=secrets / "ca.pem", **identity) as client:
        assert decide(client).policy == "small:1"
    client = costate.Client(mutual.address, ca=secrets / "ca.pem")
    with client, pytest.raises(costate.Unauthenticated, match="needs a client certificate"):
        decide(client)


@each_way
@pytest.mark.parametrize("trust", ["COSTATE_CA", "SSL_CERT_FILE"])
def test_the_variables_stand_in(
    tls: Server, secrets: Secrets, decide: Decide, trust: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("COSTATE_SERVER", f"https://{tls.address}")
    monkeypatch.setenv(trust, str(secrets / "ca.pem"))
    monkeypatch.setenv("COSTATE_TOKEN", secrets.tokens["act"])
    with costate.Client() as client:
        assert decide(client).policy == "small:1"


def test_only_an_admin_uploads(
    tls: Server, secrets: Secrets, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    library = BUILD / "plugins/libbakery.so"
    client = costate.Client(tls.unix_address, token=secrets.tokens["act"])
    with client, pytest.raises(costate.PermissionDenied, match="admin"):
        client.upload_plugin(library)
    (tmp_path / "token").write_text(f"{secrets.tokens['admin']}\r\n", "utf-8-sig")
    monkeypatch.setenv("COSTATE_TOKEN_FILE", str(tmp_path / "token"))
    with costate.Client(tls.address, ca=secrets / "ca.pem") as admin:
        assert admin.upload_plugin(library).name == "bakery"
        assert admin.upload_plugin(library, "shop").library == "libshop.so"
        assert admin.train("shop", name="shop", **QUICK).model.name == "bakery"


# An `Endpoint` connects to nothing until it is asked to.
@pytest.mark.parametrize(
    ("address", "options", "words"),
    [
        ("costate.invalid:50051", {"token": "hush"}, "only by TLS"),
        ("http://192.0.2.1:50051", {"token": "hush"}, "only by TLS"),
        ("127.0.0.1.invalid:50051", {"token": "hush"}, "only by TLS"),
        ("https://me:hush@127.0.0.1:50051", {}, "no credential"),
        ("127.0.0.1:50051", {"token": "hush\nhush"}, "one line"),
        ("127.0.0.1:50051", {"cert": __file__}, "give both"),
        ("127.0.0.1:50051", {"ca": ROOT / "Makefile"}, "not PEM"),
        ("127.0.0.1:50051", {"ca": "-----BEGIN hush"}, "paths of files"),
        ("/run/costate.sock", {}, "or unix:PATH"),
        ("127.0.0.1", {}, "or unix:PATH"),
    ],
)
def test_a_bad_way_in_is_refused_with_no_secret(address: str, options: dict, words: str) -> None:
    with pytest.raises(ValueError, match=words) as raised:
        Endpoint(address, **options)
    assert "hush" not in "".join(traceback.format_exception(raised.value))


def test_the_manual_for_other_languages(tls: Server, secrets: Secrets) -> None:
    manual = (ROOT / "docs/clients.md").read_text()
    [shell] = re.findall(r"^```sh\n(grpcurl .*?)^```", manual, re.M | re.S)
    [script] = re.findall(r"^```js\n(.*?)^```", manual, re.M | re.S)
    prelude = f"""
        const grpc = require("@grpc/grpc-js"), {{ readFileSync }} = require("node:fs");
        const [protos, address] = process.argv.slice(1);
        const schema = require("@grpc/proto-loader")
            .loadSync("costate/v1/costate.proto", {{ includeDirs: [protos] }});
        const {{ CostateService }} = grpc.loadPackageDefinition(schema).costate.v1;
        {script}"""
    environment = {
        "COSTATE_TOKEN": secrets.tokens["act"],
        "PATH": f"{ROOT / 'target/grpcurl/bin'}:{os.environ['PATH']}",
        "NODE_PATH": str(ROOT / "clients/examples/node/node_modules"),
        "no_proxy": "127.0.0.1",
    }
    for command in (
        ["sh", "-c", shell.replace("costate.example.com:50051", tls.address)],
        ["node", "-e", prelude, ROOT / "proto", tls.address],
    ):
        assert "small:1" in run(*command, cwd=secrets.folder, **environment)
