"""What barca does not do yet: the reasons of the suite's expected failures."""

EXTERNAL_TABLES = "going back serves a cached step, though a later run has replaced the table that it wrote"
