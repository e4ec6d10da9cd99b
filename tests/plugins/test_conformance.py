from barca_core.testing.executors import ExecutorSuite
from barca_core.testing.stores import StoreSuite
from barca_fsspec.store import FsspecStore
from barca_local.store import LocalStore
from barca_pool.executor import PoolExecutor
from barca_subprocess.executor import SubprocessExecutor


class TestLocal(StoreSuite):
    store = LocalStore
    uri = "{folder}"


class TestFsspec(StoreSuite):
    store = FsspecStore
    uri = "file://{folder}"


class TestPool(ExecutorSuite):
    executor = PoolExecutor


class TestSubprocess(ExecutorSuite):
    executor = SubprocessExecutor
