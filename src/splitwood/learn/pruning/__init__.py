"""Prunes a grown tree, and shrinks its leaves toward their ancestors."""
