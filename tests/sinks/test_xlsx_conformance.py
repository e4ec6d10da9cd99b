from datetime import date, datetime

import pandas as pd
import pyarrow as pa

from barca_core.plugin import FormatTrait
from barca_core.testing.serializers import SerializerSuite
from barca_xlsx.serializer import XlsxSerializer

COLUMNS = {"n": [1, None], "x": [0.1, 2.0], "s": ["\a_x0007_", ""], "on": [date(2024, 3, 1), None], "ok": [True, False]}


class TestXlsx(SerializerSuite):
    serializer = XlsxSerializer
    traits = (FormatTrait.DATA_ONLY, FormatTrait.TABLES)
    values = (pa.table(COLUMNS | {"at": [datetime(2024, 3, 1, 1, 2, 3, 4000), None]}), pd.DataFrame({"n": [1, 2]}))
    forced = True
