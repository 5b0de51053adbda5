#!/usr/bin/env python
"""The `jointdash` command, by the name Django users expect."""

from jointdash.cli import main

if __name__ == "__main__":
    main()
