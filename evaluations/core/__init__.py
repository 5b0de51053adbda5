"""Pure calculations: facts in, figures out. No Django, files or network."""
