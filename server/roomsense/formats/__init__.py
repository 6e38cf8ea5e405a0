"""Recordings, scans and datasets on disk."""
