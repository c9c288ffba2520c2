"""Making a grown tree smaller and its leaves more cautious."""
