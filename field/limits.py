"""What barca does not do yet: the reasons of the suite's expected failures."""

LIBRARY_READS = "files that a library reads for its own purposes count as the step's"
EXTERNAL_TABLES = "going back serves a cached step, though a later run has replaced the table that it wrote"
