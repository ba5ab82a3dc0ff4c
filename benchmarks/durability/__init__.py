"""Crashes, power cuts, concurrency and damage. The tests run short forms of these trials."""
