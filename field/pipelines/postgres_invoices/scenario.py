from scenarios import Scenario, Stage


def connect(project):
    import psycopg

    return psycopg.connect(project.env["WAREHOUSE_URL"])


def order(**nets):
    def insert(project):
        with connect(project) as connection:
            connection.execute("create table if not exists orders (id serial, customer text, net numeric(8, 2))")
            connection.cursor().executemany("insert into orders (customer, net) values (%s, %s)", nets.items())

    return insert


def change_tax(old, new):
    return lambda project: project.replace("pipeline.py", f"TAX_PERCENT = {old}", f"TAX_PERCENT = {new}")


def invoices(project):
    with connect(project) as connection:
        return connection.execute("select * from invoices order by customer").fetchall()


SCENARIO = Scenario(
    [
        Stage("new", order(ada=19.99, bo=5), {"orders", "report"}),
        Stage("row_inserted", order(ada=7.5), {"orders", "report"}),
        Stage("code_edited", change_tax(20, 200), {"report"}),
        Stage("code_reverted", change_tax(200, 20), {"report"}),
    ],
    unshared={"orders", "report"},
    left_behind=invoices,
    needs=("postgres",),
)
