"""Translates the database URLs of Prisma, Rails, SQLAlchemy, asyncpg and JDBC to libpq's parameters.

No error quotes the URL or a parameter's value, either of which may contain a password.
"""

import re
import ssl
from dataclasses import dataclass
from urllib.parse import unquote, unquote_plus

import psycopg
from psycopg import pq, sql
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from pgrec_sql.errors import PgrecError

URL_FORMAT = "postgresql://user@host:5432/database"
URL_PATTERN = re.compile(
    r"(?P<jdbc>jdbc:)?(postgres|postgresql|postgis)(\+\w+)?://(?P<location>([^@/]*@)?[^?]*)(\?(?P<query>.*))?"
)
JDBC_WITHOUT_HOST_PATTERN = re.compile(r"^jdbc:postgresql:/?+(?!/)")
# libpq would read the rest of such a password as the host, port or database, and quote it in its error.
UNESCAPED_PASSWORD_PATTERN = re.compile(r"[^@/]*[@/][^?]*@")

# In ascending order of strictness.
SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
PRISMA_PARAMETERS = {
    "schema", "pgbouncer", "connection_limit", "pool_timeout", "socket_timeout", "statement_cache_size",
    "max_connection_lifetime", "max_idle_connection_lifetime", "sslaccept",
}  # fmt: skip
# These configure the application's own driver or pool, and do not affect where or how securely it connects.
IGNORED_PARAMETERS = PRISMA_PARAMETERS | {
    # Rails
    "pool", "max_connections", "min_connections", "checkout_timeout", "idle_timeout", "reaping_frequency", "timeout",
    "encoding", "prepared_statements", "statement_limit", "advisory_locks", "min_messages", "reconnect",
    # asyncpg
    "prepared_statement_cache_size", "command_timeout",
    # JDBC
    "prepareThreshold", "preparedStatementCacheQueries", "reWriteBatchedInserts", "defaultRowFetchSize", "stringtype",
    "socketTimeout", "tcpKeepAlive", "autosave", "preferQueryMode", "binaryTransfer", "assumeMinServerVersion",
}  # fmt: skip
RENAMED_PARAMETERS = {
    "ApplicationName": "application_name",
    "connectTimeout": "connect_timeout",
    "loginTimeout": "connect_timeout",
    "channelBinding": "channel_binding",
    "gssEncMode": "gssencmode",
    "sslNegotiation": "sslnegotiation",
    "currentSchema": "search_path",
    "schema_search_path": "search_path",
}
JDBC_SERVER_TYPES = {"any": "any", "primary": "primary", "secondary": "standby", "preferSecondary": "prefer-standby"}
JDBC_NON_VALIDATING_FACTORY = "org.postgresql.ssl.NonValidatingFactory"
JDBC_SYSTEM_TRUST_FACTORY = "org.postgresql.ssl.DefaultJavaSSLFactory"


@dataclass(frozen=True)
class ConnectionTarget:
    """`search_path` is kept out of `conninfo`, because poolers refuse it as a startup parameter."""

    conninfo: str
    search_path: str | None = None


def parse_url(url: str) -> ConnectionTarget:
    """Accepts a URL, a libpq keyword/value string, or "" for libpq's environment variables."""
    match = URL_PATTERN.fullmatch(JDBC_WITHOUT_HOST_PATTERN.sub("jdbc:postgresql://localhost/", url))
    if match is None:
        return ConnectionTarget(_build_conninfo(url, {}))
    if UNESCAPED_PASSWORD_PATTERN.match(match["location"]):
        raise _build_malformed_url_error()
    is_jdbc = bool(match["jdbc"])
    parameters = _parse_query(match["query"] or "", is_jdbc)
    _translate_tls_parameters(parameters, is_jdbc)
    if parameters.get("targetServerType") in JDBC_SERVER_TYPES:
        parameters["target_session_attrs"] = JDBC_SERVER_TYPES[parameters.pop("targetServerType")]
    prisma_schema = sql.Identifier(parameters["schema"]).as_string() if parameters.get("schema") else None
    search_path = parameters.pop("search_path", prisma_schema)

    parameters = {name: value for name, value in parameters.items() if name not in IGNORED_PARAMETERS}
    libpq_names = {option.keyword.decode() for option in pq.Conninfo.get_defaults()}
    if unknown_names := [name for name in parameters if name not in libpq_names]:
        raise PgrecError(
            f'the database URL has an unknown or unsupported parameter "{unknown_names[0]}"',
            "Pass a URL without it, or with the equivalent libpq parameter, such as sslmode, sslcert or sslkey.",
        )
    return ConnectionTarget(_build_conninfo(f"postgresql://{match['location']}", parameters), search_path)


def _parse_query(query: str, is_jdbc: bool) -> dict[str, str]:
    decode = unquote_plus if is_jdbc else unquote
    parameters = {}
    for pair in filter(None, query.split("&")):
        name, _, value = pair.partition("=")
        if not re.fullmatch(r"[\w.-]+", name):
            raise _build_malformed_url_error()
        parameters[RENAMED_PARAMETERS.get(name, name)] = decode(value)
    return parameters


def _translate_tls_parameters(parameters: dict[str, str], is_jdbc: bool) -> None:
    """Replaces each driver's TLS parameters with an sslmode that is at least as strict."""
    modes = [parameters.pop("sslmode")] if "sslmode" in parameters else []
    if (ssl_option := parameters.pop("ssl", "false").lower()) in ("true", "1", ""):
        # JDBC verifies the certificate and the host name, unless sslmode says otherwise. libpq only encrypts.
        modes.append("verify-full" if is_jdbc and not modes else "require")
    elif ssl_option not in ("false", "0"):
        modes.append(ssl_option)
    if not set(modes) <= set(SSL_MODES):
        raise PgrecError("the database URL has an invalid ssl or sslmode", f"Use one of {', '.join(SSL_MODES)}.")

    # Prisma's sslcert is the certificate authority's. libpq's is the client's, and goes with sslkey.
    is_prisma = not PRISMA_PARAMETERS.isdisjoint(parameters) and "sslkey" not in parameters
    prisma_root_certificate = parameters.pop("sslcert", None) if is_prisma else None
    if parameters.get("sslaccept", "accept_invalid_certs") != "accept_invalid_certs" and modes != ["disable"]:
        modes.append("verify-full")
        parameters.setdefault("sslrootcert", prisma_root_certificate or _get_system_root_certificates())

    if parameters.get("sslfactory") == JDBC_NON_VALIDATING_FACTORY:
        del parameters["sslfactory"]
        modes = ["require" if mode.startswith("verify") else mode for mode in modes]
    elif parameters.get("sslfactory") == JDBC_SYSTEM_TRUST_FACTORY:
        del parameters["sslfactory"]
        parameters.setdefault("sslrootcert", _get_system_root_certificates())
    if modes:
        parameters["sslmode"] = max(modes, key=SSL_MODES.index)


def _get_system_root_certificates() -> str:
    """Prefers Python's file to libpq's `system`, because psycopg's bundled OpenSSL may not know the system's path."""
    return ssl.get_default_verify_paths().cafile or "system"


def _build_conninfo(base: str, parameters: dict[str, str]) -> str:
    try:
        return make_conninfo("", **(conninfo_to_dict(base) | parameters))
    except psycopg.ProgrammingError:
        raise _build_malformed_url_error() from None  # libpq's own message quotes the URL


def _build_malformed_url_error() -> PgrecError:
    return PgrecError(
        "the database URL is malformed",
        f"Write it as {URL_FORMAT}. In a password, write @ as %40, / as %2F, % as %25 and a space as %20.",
    )
