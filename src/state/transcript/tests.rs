//! Transcripts from real database files.
