import sys

from skillmill.cli import main

sys.exit(main())
