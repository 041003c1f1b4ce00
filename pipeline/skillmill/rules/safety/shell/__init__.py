"""What shell commands do: those of scripts, of Markdown and of settings files."""
