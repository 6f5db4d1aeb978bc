import sys

from gamerec_platform.cli.main import main

sys.exit(main())
