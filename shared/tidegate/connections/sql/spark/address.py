"""A Spark Connect URL: `sc://host:port/;name=value;...`."""

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

from tidegate.schema.errors import Invalid

_DATABRICKS_HOSTS = (".databricks.com", ".azuredatabricks.net", ".databricks.azure.cn", ".databricks.us")
_CLUSTER, _SERVERLESS = "x-databricks-cluster-id", "x-databricks-session-id"


@dataclass(frozen=True)
class SparkAddress:
    host: str
    options: dict[str, str]
    """Spark's own, still escaped."""
    catalog: str | None
    schema: str | None
    is_serverless: bool

    @classmethod
    def parse(cls, url: str) -> "SparkAddress":
        match = re.fullmatch(r"\w+://([^/;@?]+)/?((?:;[\w-]+=[^;]*)*);?", url)
        if match is None:
            raise Invalid("a Spark connection is written sc://host:port/;name=value;name=value")
        options = {name.lower(): value for name, value in re.findall(r";([\w-]+)=([^;]*)", match[2])}
        if "session_id" in options:
            raise Invalid("a Spark connection cannot have a session_id: each run has sessions of its own")
        if "cluster_id" in options:
            options[_CLUSTER] = options.pop("cluster_id")
        catalog, schema = (unquote(options.pop(name, "")) or None for name in ("catalog", "schema"))
        is_serverless = options.pop("serverless", "").lower() == "true"
        if is_serverless and _CLUSTER in options:
            raise Invalid("a Databricks connection has either cluster_id or serverless=true")
        return cls(match[1], options, catalog, schema, is_serverless)

    @property
    def is_databricks(self) -> bool:
        is_hosted = self.host.partition(":")[0].lower().endswith(_DATABRICKS_HOSTS)
        return is_hosted or self.is_serverless or _CLUSTER in self.options

    def url(self, session: str) -> str:
        options = {
            **self.options,
            "session_id": session,
            **({_SERVERLESS: session} if self.is_serverless else {}),
        }
        port = ":443" if self.is_databricks and ":" not in self.host else ""
        listed = (f";{name}={quote(value, safe='%')}" for name, value in options.items())
        return f"sc://{self.host}{port}/{''.join(listed)}"
