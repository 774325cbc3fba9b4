"""The receiving end: one store for the events and health of many vehicles."""
