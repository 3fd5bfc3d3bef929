"""The kind `mysql`."""

from tidegate.connections.sql.mysql.connection import Mysql

CONNECTION = Mysql
OTHER_SCHEMES = ("mariadb",)
