"""The mode that labels a whole scene by pasting segments."""
