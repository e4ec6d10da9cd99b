"""What barca does not do yet: the reasons of the suite's expected failures."""

NATIVE_READS = "barca does not see the files that this library reads in native code"
CHILD_READS = "barca does not see the files that only a child process reads"
URL_READS = "barca does not see the objects that a step reads by URL"
LIBRARY_READS = "files that a library reads for its own purposes count as the step's"
NATIVE_WRITES = "barca does not see the files that this library writes in native code"
CHILD_WRITES = "what a step's child process writes to a warehouse counts as a change from outside"
EXTERNAL_TABLES = "going back serves a cached step, though a later run has replaced the table that it wrote"
