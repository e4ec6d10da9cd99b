from importlib.util import find_spec

import pytest

from barca_core.testing.state import GeneratorUse, StateSuite
from barca_core.testing.tracking import TrackingSuite


def needs(module):
    return pytest.mark.skipif(not find_spec(module), reason=f"{module} is not installed")


class TableFiles(TrackingSuite):
    def put(self, project, version):
        import pyarrow as pa
        import pyarrow.parquet as pq

        project.write("rows.csv", f"n\n{version}\n")
        project.write(f"parts/{version}.csv", f"n\n{version}\n")
        pq.write_table(pa.table({"n": [version]}), project.root / "rows.parquet")


class TestArrowTracking(TableFiles):
    library = "arrow"
    imports = "import pyarrow as pa, pyarrow.csv, pyarrow.dataset as ds, pyarrow.parquet as pq"
    reads = [
        "pa.csv.read_csv('rows.csv').to_pylist()",
        "pq.read_table('rows.parquet').to_pylist()",
        "ds.dataset('parts', format='csv').count_rows()",
    ]
    writes = {"out.parquet": "pq.write_table(pa.table({'n': [1]}), 'out.parquet')"}


class TestPolarsTracking(TableFiles):
    library = "polars"
    imports = "import polars as pl"
    reads = ["pl.read_parquet('rows.parquet').to_dicts()", "pl.scan_csv('parts/*.csv').collect().height"]
    writes = {"out.csv": "pl.DataFrame({'n': [1]}).write_csv('out.csv')"}


class TestDuckDBTracking(TableFiles):
    library = "duckdb"
    imports = "import duckdb"
    reads = [
        "duckdb.read_csv('rows.csv').fetchall()",
        "duckdb.sql(\"select sum(n) from 'parts/*.csv'\").fetchall()",
    ]
    writes = {"out.csv": "duckdb.sql(\"copy (select 1) to 'out.csv'\")"}


class TestPandasTracking(TableFiles):
    library = "pandas"
    imports = "import pandas as pd"
    reads = ["pd.read_csv('rows.csv').to_dict('list')", "pd.read_parquet('rows.parquet').to_dict('list')"]


class TestNumpyTracking(TableFiles):
    library = "numpy"
    imports = "import numpy as np"
    reads = ["np.loadtxt('rows.csv', skiprows=1).item()"]


class TestSqliteTracking(TrackingSuite):
    library = "sqlite"
    imports = "import sqlite3"
    reads = [
        "sqlite3.connect('shop.db').execute('pragma user_version').fetchone()[0]",
        "sqlite3.connect('file:shop.db?mode=ro', uri=True).execute('pragma user_version').fetchone()[0]",
    ]
    writes = {"out.db": "sqlite3.connect('out.db').executescript('create table t (n); insert into t values (1)')"}

    def put(self, project, version):
        project.evaluate(f"import sqlite3\nsqlite3.connect('shop.db').execute('pragma user_version = {version}')")


@needs("jinja2")
class TestJinjaTracking(TrackingSuite):
    library = "jinja"
    imports = "import jinja2\nTEMPLATES = jinja2.Environment(loader=jinja2.FileSystemLoader('.'))"
    reads = ["TEMPLATES.get_template('mail.txt').render()"]

    def put(self, project, version):
        project.write("mail.txt", f"version {version}")


class TestDotenvTracking(TrackingSuite):
    library = "dotenv"
    imports = "import dotenv"
    reads = ["dotenv.dotenv_values('settings.env')['URL']"]

    def put(self, project, version):
        project.write("settings.env", "URL=${SHOP_HOST}/orders")
        project.environ["SHOP_HOST"] = f"host{version}"


@needs("pydantic_settings")
class TestPydanticTracking(TrackingSuite):
    library = "pydantic"
    imports = "import pydantic_settings\nclass Settings(pydantic_settings.BaseSettings):\n    shop_size: int"
    reads = ["Settings().shop_size"]

    def put(self, project, version):
        project.environ["SHOP_SIZE"] = str(version)


class TestFsspecTracking(TrackingSuite):
    library = "filesystems"
    reads = ["fsspec.filesystem('http').cat_file(URL).decode()"]

    @pytest.fixture(autouse=True)
    def site(self, web):
        self.web, self.imports = web, f"import fsspec\nURL = '{web.url}/rows.csv'"

    def put(self, project, version):
        self.web.files["/rows.csv"] = b"%d" % version


class TestNumpyState(StateSuite):
    library = "numpy"
    imports = "import numpy as np"
    harmless = ["np.arange(3).sum()"]
    changes = ["np.seterr(all='raise')", "np.set_printoptions(precision=1)", "np.setbufsize(16384)"]
    values = {"np.zeros(3)": "value[1] = 1"}
    generators = [
        GeneratorUse("np.random.seed(1)", "", "np.random.rand()"),
        GeneratorUse("RNG = np.random.default_rng(1)", "RNG = np.random.default_rng()", "RNG.random()"),
    ]


class TestPandasState(StateSuite):
    library = "pandas"
    imports = "import pandas as pd"
    harmless = ["pd.DataFrame({'n': [1]}).sum()"]
    changes = ["pd.options.display.max_rows = 3", "pd.api.extensions.register_series_accessor('mine')(list)"]
    values = {"pd.DataFrame({'n': [1]})": "value.loc[0, 'n'] = 2", "pd.Series([1])": "value.name = 'other'"}


class TestPolarsState(StateSuite):
    library = "polars"
    imports = "import polars as pl"
    harmless = ["pl.DataFrame({'n': [1]}).sum()"]
    changes = ["pl.Config.set_tbl_rows(3)", "pl.set_random_seed(1)"]
    values = {"pl.DataFrame({'n': [1]})": "value[0, 'n'] = 2"}


class TestArrowState(StateSuite):
    library = "arrow"
    imports = "import pyarrow as pa"
    harmless = ["pa.table({'n': [1]}).to_pylist()"]
    changes = ["pa.set_cpu_count(1)"]


@needs("sklearn")
class TestSklearnState(StateSuite):
    library = "sklearn"
    imports = "import sklearn\nfrom sklearn.dummy import DummyRegressor"
    harmless = ["DummyRegressor().fit([[0]], [1])"]
    changes = ["sklearn.set_config(assume_finite=True)"]
    values = {"DummyRegressor()": "value.fit([[0]], [1])"}


@needs("torch")
class TestTorchState(StateSuite):
    library = "torch"
    imports = "import torch"
    values = {"torch.zeros(2)": "value.add_(1)", "torch.nn.Linear(1, 1)": "value.eval()"}
    generators = [GeneratorUse("torch.manual_seed(1)", "", "torch.rand(3).tolist()")]
