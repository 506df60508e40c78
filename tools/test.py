"""The same as `gwd-ssc test`."""

import sys

from gwd_ssc.cli import main

if __name__ == "__main__":
    sys.exit(main(["test", *sys.argv[1:]]))
