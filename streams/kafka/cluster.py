"""How to reach Kafka, from the environment: the same for every command and for the worker."""

import logging
import os
import re
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Self

from kafka.errors import AuthorizationError, KafkaError, KafkaTimeoutError, RequestTimedOutError

from tagreuse_state.errors import TagreuseError
from tagreuse_state.limits import MIN_PEOPLE

CONNECT_SECONDS = 3, 8
"""The second try is for a broker that is slow rather than refusing."""
TIMEOUTS = KafkaTimeoutError, RequestTimedOutError
SASL_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
ADDRESS = re.compile(r"([\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})")


@dataclass(frozen=True)
class Cluster:
    servers: tuple[str, ...] = ("127.0.0.1:9092",)
    prefix: str = "tagreuse"
    """Names the consumer group and starts every topic's name."""
    partitions: int = 16
    replication: int | None = None
    """By default, the cluster's own."""
    tls: ssl.SSLContext | None = None
    sasl_mechanism: str = "PLAIN"
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    min_people: int = MIN_PEOPLE

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> Self:
        given = {
            name.removeprefix("TAGREUSE_"): value
            for name, value in environment.items()
            if name.startswith("TAGREUSE_") and value
        }
        servers = tuple(s.strip() for s in given.get("BROKER", cls.servers[0]).split(","))
        for server in servers:
            address = ADDRESS.fullmatch(server)
            if not address or int(address[2]) > 65535:
                raise TagreuseError(f"TAGREUSE_BROKER must be host:port, not {server!r}")
        prefix = given.get("PREFIX", cls.prefix)
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", prefix):
            raise TagreuseError("TAGREUSE_PREFIX may hold only letters, digits, '.', '_' and '-'")
        mechanism = given.get("SASL_MECHANISM", cls.sasl_mechanism).upper()
        if mechanism not in SASL_MECHANISMS:
            choices = ", ".join(SASL_MECHANISMS)
            raise TagreuseError(f"TAGREUSE_SASL_MECHANISM must be one of {choices}")
        sasl = {name for name in given if name.startswith("SASL_")}
        if sasl and not {"SASL_USERNAME", "SASL_PASSWORD"} <= sasl:
            raise TagreuseError("SASL needs TAGREUSE_SASL_USERNAME and TAGREUSE_SASL_PASSWORD")
        return cls(
            servers,
            prefix,
            _count(given, "PARTITIONS") or cls.partitions,
            _count(given, "REPLICATION"),
            _tls(given),
            mechanism,
            given.get("SASL_USERNAME"),
            given.get("SASL_PASSWORD"),
            _count(given, "MIN_PEOPLE", 2**31 - 1) or cls.min_people,
        )

    def topic(self, role: str) -> str:
        return f"{self.prefix}.{role}"

    def connection(self) -> dict[str, Any]:
        """Arguments that kafka-python's and aiokafka's clients both take."""
        transport = "SSL" if self.tls else "PLAINTEXT"
        return {
            "bootstrap_servers": list(self.servers),
            "client_id": "tagreuse",
            "security_protocol": f"SASL_{transport}" if self.username else transport,
            "ssl_context": self.tls,
            "sasl_mechanism": self.sasl_mechanism,
            "sasl_plain_username": self.username,
            "sasl_plain_password": self.password,
        }

    @contextmanager
    def client(self, kind: Any, **options: Any) -> Iterator[Any]:
        """A kafka-python client whose failures become messages that name the broker."""
        client = self._connect(kind, options)
        try:
            yield client
        except AuthorizationError as error:
            raise TagreuseError(f"This Kafka user lacks a right: {error}") from error
        except KafkaError as error:
            raise TagreuseError(f"Kafka at {','.join(self.servers)} failed: {error}") from error
        finally:
            # A producer would wait for ever to deliver what it still holds.
            client.close(**({"timeout": 1} if hasattr(client, "flush") else {}))

    def _connect(self, kind: Any, options: dict[str, Any]) -> Any:
        complaints = _Complaints()
        logging.getLogger("kafka").addHandler(complaints)
        try:
            for seconds in CONNECT_SECONDS:
                with suppress(KafkaTimeoutError):
                    return kind(
                        **self.connection(),
                        bootstrap_timeout_ms=seconds * 1000,
                        reconnect_backoff_max_ms=1000,
                        **options,
                    )
                if complaints.last:
                    break
        except KafkaError as error:
            complaints.last = error
        finally:
            logging.getLogger("kafka").removeHandler(complaints)
        cause = str(complaints.last or "it does not answer")
        advice = "Start a broker with `tagreuse broker`, or name yours in TAGREUSE_BROKER."
        if self.tls or self.username or "disconnected" in cause:
            # A broker hangs up on a wrong password, often before its reason has been read.
            advice = "Check TAGREUSE_BROKER, and the TAGREUSE_TLS and TAGREUSE_SASL settings."
        raise TagreuseError(
            f"Can't connect to Kafka at {','.join(self.servers)}: {cause}\n{advice}"
        )


class _Complaints(logging.Handler):
    """kafka-python raises a bare timeout, and only logs that it was a password or a certificate."""

    last: BaseException | None = None

    def emit(self, record: logging.LogRecord) -> None:
        for argument in record.args or ():
            if isinstance(argument, BaseException) and not isinstance(argument, TIMEOUTS):
                self.last = argument


def _count(given: Mapping[str, str], name: str, most: int = 999) -> int | None:
    if (text := given.get(name)) is None:
        return None
    if not (re.fullmatch(r"[0-9]{1,10}", text) and 1 <= int(text) <= most):
        raise TagreuseError(
            f"TAGREUSE_{name} must be a whole number from 1 to {most:,}, not {text!r}"
        )
    return int(text)


def _tls(given: Mapping[str, str]) -> ssl.SSLContext | None:
    switch = given.get("TLS", "0").lower()
    if switch not in ("0", "1", "false", "true"):
        raise TagreuseError(f"TAGREUSE_TLS must be 1 or 0, not {switch!r}")
    files = {name: given[name] for name in ("TLS_CA", "TLS_CERT", "TLS_KEY") if name in given}
    if switch in ("0", "false") and not files:
        return None
    try:
        context = ssl.create_default_context(cafile=files.get("TLS_CA"))
        if "TLS_CERT" in files:
            context.load_cert_chain(files["TLS_CERT"], files.get("TLS_KEY"))
    except OSError as error:
        named = ", ".join(f"TAGREUSE_{name}={path}" for name, path in files.items())
        raise TagreuseError(f"Can't load the TLS files ({named}): {error}") from error
    return context
