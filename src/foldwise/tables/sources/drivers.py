"""Making the drivers of PostgreSQL, MySQL and MariaDB take the URLs and values that users have."""

from importlib.util import find_spec
from typing import Any

_PATIENCE = "15"  # seconds to wait for a connection
_VERIFIED = {"ssl_verify_cert": "true"}
# PyMySQL's options for each mode of encryption, as other clients name them.
_ENCRYPTION: dict[str, dict[str, str]] = {
    **{mode: {} for mode in ("preferred", "prefer")},
    **{mode: {"ssl_disabled": "true"} for mode in ("disabled", "disable", "false", "0")},
    **{mode: {"ssl_check_hostname": "false"} for mode in ("required", "require", "true", "1")},
    "verifyca": _VERIFIED,
    **{mode: _VERIFIED | {"ssl_verify_identity": "true"} for mode in ("verifyidentity", "verifyfull")},
}
_RENAMED = {"sslca": "ssl_ca", "sslcert": "ssl_cert", "sslkey": "ssl_key", "socket": "unix_socket"}
# Options of other languages' clients that change nothing in what is read.
_IDLE = {"servertimezone", "useunicode", "characterencoding", "allowpublickeyretrieval", "autoreconnect", "reconnect"}
_IDLE |= {"parsetime", "zerodatetimebehavior", "uselegacydatetimecode"}


def with_driver(address: Any) -> Any:
    """The SQLAlchemy URL with an installed driver, if it names none, and with options that the driver knows."""
    if "@" in (address.host or ""):
        raise ValueError
    if address.drivername in ("postgres", "postgresql"):
        address = address.set(drivername="postgresql+psycopg")
    elif address.drivername in ("mysql", "mariadb", "mysql2") and (find_spec("pymysql") or not find_spec("MySQLdb")):
        address = address.set(drivername="mysql+pymysql")  # which also speaks to MariaDB
    if address.drivername.endswith("+pymysql"):
        address = address.set(query=_pymysql_options(address.query))
    if "psycopg" in address.drivername or "pymysql" in address.drivername:
        address = address.set(query={"connect_timeout": _PATIENCE, **address.query})
    return address


def _pymysql_options(given: dict[str, Any]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, value in given.items():
        key, mode = (str(text).lower().replace("-", "").replace("_", "") for text in (name, value))
        if key in ("sslmode", "ssl", "usessl") and mode in _ENCRYPTION:
            options |= _ENCRYPTION[mode]
        elif key not in _IDLE:
            options[_RENAMED.get(key, name)] = value
    return options


def allow_infinity(connection: Any) -> None:
    """Make psycopg give the text of a date that Python cannot hold, such as infinity, where it would raise."""
    import psycopg

    def lenient(strict: Any) -> type[Any]:
        class Loader(psycopg.adapt.Loader):
            def __init__(self, oid: int, context: Any = None) -> None:
                super().__init__(oid, context)
                self.strict = strict(oid, context)

            def load(self, data: Any) -> Any:
                try:
                    return self.strict.load(data)
                except psycopg.DataError:
                    return bytes(data).decode()

        return Loader

    for name in ("date", "timestamp", "timestamptz"):
        oid = connection.adapters.types[name].oid
        connection.adapters.register_loader(oid, lenient(connection.adapters.get_loader(oid, psycopg.pq.Format.TEXT)))
