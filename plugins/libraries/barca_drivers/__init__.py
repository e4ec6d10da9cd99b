"""What barca knows about the drivers of database servers."""

from barca_core.plugin import Provider, hookimpl

# By module, the function or class that is called to connect. Most are the `connect` of PEP 249.
CONNECTORS = {
    **dict.fromkeys(
        ("psycopg2", "asyncpg", "pg8000", "pg8000.dbapi", "pymysql", "MySQLdb", "mysql.connector"), "connect"
    ),
    **dict.fromkeys(("pyodbc", "pymssql", "oracledb", "snowflake.connector", "redshift_connector"), "connect"),
    **dict.fromkeys(("databricks.sql", "trino.dbapi", "adbc_driver_postgresql"), "connect"),
    **dict.fromkeys(("google.cloud.bigquery", "clickhouse_driver"), "Client"),
    "psycopg.connection": "Connection.connect",
    "psycopg.connection_async": "AsyncConnection.connect",
    "clickhouse_connect": "get_client",
    "pymongo": "MongoClient",
}


@hookimpl
def barca_libraries() -> list[Provider]:
    packages = tuple(dict.fromkeys(module.partition(".")[0] for module in CONNECTORS))
    return [Provider("drivers", "barca_drivers", packages, priority=0)]
