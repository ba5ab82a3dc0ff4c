"""Keeps a catalog in step with its folders. Events only say when to sync: what has changed is for `sync` to find."""
