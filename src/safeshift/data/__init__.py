"""From files on disk to labels and cached pixels. Never imports torch."""
