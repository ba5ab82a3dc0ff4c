"""Reads tables from CSV files and workbooks as people save them, and refuses what could mean two things."""
