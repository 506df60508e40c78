"""The same as `gwd-ssc train`."""

import sys

from gwd_ssc.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
