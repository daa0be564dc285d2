import sys

from jaxstock.cli import main

sys.exit(main())
