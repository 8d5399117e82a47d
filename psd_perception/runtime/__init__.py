"""From a checkpoint to something that runs: export, cache and backends."""
