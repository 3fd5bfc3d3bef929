"""The kind `spark`."""

from tidegate.connections.sql.spark.connection import Spark

CONNECTION = Spark
IS_ENGINE = True
OTHER_SCHEMES = ("sc",)
