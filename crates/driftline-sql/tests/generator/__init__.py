"""Makes tables, and queries over them whose answers SQL determines."""
