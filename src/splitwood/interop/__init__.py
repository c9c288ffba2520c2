"""Models to and from other libraries. docs/migrating.md describes what carries over."""
