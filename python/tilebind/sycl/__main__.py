"""`python -m tilebind.sycl`: lists the platforms, as `python -m dpctl` does."""

import argparse

from . import lsplatform

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="List the SYCL platforms.")
    for level, flags in enumerate((("-s", "--summary"), ("-l", "--long-list"), ("-f", "--full-list"))):
        parser.add_argument(*flags, dest="verbosity", action="store_const", const=level, help=f"verbosity {level}")
    lsplatform(parser.parse_args().verbosity or 0)
