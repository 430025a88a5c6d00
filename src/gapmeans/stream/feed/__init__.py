"""The stream command: lines in, and answers out."""
