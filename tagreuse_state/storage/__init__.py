"""A run on disk: checkpoints in RocksDB, backups and exports."""
