"""A library plugin for `zoneinfo`: a result is stale once the rules of a time zone that its step used have changed."""
