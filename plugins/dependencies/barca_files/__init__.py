"""Files and folders as dependencies of a step."""
