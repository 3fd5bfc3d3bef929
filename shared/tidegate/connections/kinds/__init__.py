"""One module a kind of connection, named after its URL scheme. Its `CONNECTION` is the class."""

import importlib
import pkgutil
import re

from tidegate.connections.base import Connection
from tidegate.schema.errors import Invalid
from tidegate.schema.names import unknown

_OTHER_SPELLINGS = {"file": "folder", "postgres": "postgresql", "mariadb": "mysql", "sc": "spark"}


def kind_name(url: str) -> str:
    """Imports no driver. Text without a scheme is a folder's path."""
    match = re.match(r"([A-Za-z][A-Za-z0-9+]*)://", url)
    scheme = match[1].lower() if match else "folder"
    name = _OTHER_SPELLINGS.get(scheme, scheme)
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    if name not in names:
        raise Invalid(unknown("kind of connection", name, names))
    return name


def kind_of(url: str) -> type[Connection]:
    """Imports the kind's driver, which the extra of the same name installs."""
    name = kind_name(url)
    try:
        kind: type[Connection] = importlib.import_module(f"{__name__}.{name}").CONNECTION
    except ModuleNotFoundError as error:
        extra = "postgres" if name == "postgresql" else name
        raise Invalid(f"{name} connections need {error.name}: pip install 'tidegate[{extra}]'") from None
    return kind
