"""Keeps a catalog in step with its folders. Events only say when to sync: what has changed is for `sync` to find."""

from cbir_core.watching.loop import DEFAULT_EVERY, DEFAULT_SETTLE, watch

__all__ = ["DEFAULT_EVERY", "DEFAULT_SETTLE", "watch"]
