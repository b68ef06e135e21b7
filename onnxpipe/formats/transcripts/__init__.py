"""Transcripts and subtitles: one reader and writer for each format, and the layout of cues."""
