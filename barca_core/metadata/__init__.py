"""metadata.db: what is cached, and what has run. The only SQL of the core."""
