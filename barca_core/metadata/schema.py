"""The format of metadata.db. A change to it, or to anything packed inside it, needs a new version and a migration."""

APPLICATION_ID = int.from_bytes(b"brca")
VERSION = 2

# The steps whose latest attempt failed.
FAILURES = """CREATE TABLE failures (
    node TEXT, label BLOB, at REAL, definition TEXT, error TEXT, kind TEXT, run_id TEXT, PRIMARY KEY (node, label)
)"""
CHECKS = "CREATE TABLE checks (node TEXT PRIMARY KEY, file TEXT, checked TEXT, blocking INTEGER) WITHOUT ROWID"
# What nodes have served, what each run served of that, the results that `accept` filed, and tags.
VERSIONS = (
    "CREATE TABLE servings (node TEXT, mark TEXT, last REAL, data_version TEXT, packed BLOB, PRIMARY KEY (node, mark))",
    "CREATE TABLE sheets (digest TEXT PRIMARY KEY, packed BLOB)",
    "CREATE TABLE run_marks (run_id TEXT PRIMARY KEY, digest TEXT) WITHOUT ROWID",
    "CREATE TABLE mark_lists (digest TEXT PRIMARY KEY, packed BLOB)",
    "CREATE TABLE accepted (version TEXT PRIMARY KEY, run_id TEXT, earlier TEXT) WITHOUT ROWID",
    "CREATE TABLE tags (node TEXT, name TEXT, at REAL, packed BLOB, PRIMARY KEY (node, name))",
)

SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};

-- `slot` is the start of the result's cache key, which keeps the index small, and `scope` that of its scope.
-- `shared` names the remote that has it: '' for none yet, and NULL if it is never sent by itself.
CREATE TABLE results (
    id INTEGER PRIMARY KEY, slot INTEGER, definition TEXT, path TEXT, size INTEGER, created REAL, packed BLOB,
    scope TEXT, shared TEXT
);
CREATE INDEX results_by_slot ON results (slot);
-- Counts the times that a result of this definition was replaced or evicted, which outdates the copies in `heads`.
CREATE TABLE generations (definition TEXT PRIMARY KEY, number INTEGER) WITHOUT ROWID;
CREATE TABLE totals (artifact_bytes INTEGER);
INSERT INTO totals VALUES (0);
CREATE TRIGGER added AFTER INSERT ON results BEGIN UPDATE totals SET artifact_bytes = artifact_bytes + new.size; END;
CREATE TRIGGER removed AFTER DELETE ON results BEGIN UPDATE totals SET artifact_bytes = artifact_bytes - old.size; END;
-- Leases: the definitions whose results a running command may need, which the size limit spares.
CREATE TABLE needs (run_id TEXT PRIMARY KEY, started REAL, packed BLOB);

-- Each node's latest results. Those of many keys continue in `pages`.
CREATE TABLE heads (node TEXT PRIMARY KEY, packed BLOB);
CREATE TABLE pages (node TEXT, number INTEGER, packed BLOB, PRIMARY KEY (node, number));
{FAILURES};
{CHECKS};
{";".join(VERSIONS)};
CREATE TABLE exports (node TEXT, sink TEXT, packed BLOB, PRIMARY KEY (node, sink));
-- What each remote was last sent of a node's latest results, and of the history.
CREATE TABLE sent (remote TEXT, subject TEXT, mark TEXT, PRIMARY KEY (remote, subject)) WITHOUT ROWID;
CREATE TABLE parts (digest TEXT PRIMARY KEY, packed BLOB);

CREATE TABLE traces (digest TEXT PRIMARY KEY, packed BLOB);
CREATE TABLE baselines (scope TEXT, trace TEXT, packed BLOB, PRIMARY KEY (scope, trace));
-- File digests.
CREATE TABLE sightings (path BLOB PRIMARY KEY, signature TEXT, digest TEXT) WITHOUT ROWID;

CREATE TABLE runs (
    run_id TEXT PRIMARY KEY, command TEXT, target TEXT, triggered_by TEXT, started REAL, status TEXT, finished REAL,
    steps_total INTEGER, steps_executed INTEGER, steps_cached INTEGER, failed_node TEXT, error TEXT, bytes INTEGER
);
CREATE INDEX runs_by_start ON runs (started);
CREATE INDEX runs_unfinished ON runs (run_id) WHERE status = 'running';
CREATE TABLE steps (id INTEGER PRIMARY KEY, run_id TEXT, node TEXT, packed BLOB);
CREATE INDEX steps_by_run ON steps (run_id);
CREATE INDEX steps_by_node ON steps (node);
-- The nodes that a run has started and not finished: those it is working on or, once it has ended, that it stopped.
CREATE TABLE active (run_id TEXT PRIMARY KEY, packed BLOB);
CREATE TABLE logs (id INTEGER PRIMARY KEY, run_id TEXT, step TEXT, stream TEXT, at REAL, text TEXT);
CREATE INDEX logs_by_run ON logs (run_id);
"""
