"""The SQLite event store, which is also the outbox of events that wait for the broker."""
