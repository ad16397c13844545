"""The log of workers and coordinators. A line about a job carries `job=ID`."""

import logging
import sys

log = logging.getLogger("conceptviews")


def start_logging() -> None:
    logging.basicConfig(stream=sys.stderr, format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    logging.getLogger("urllib3").setLevel(logging.ERROR)  # It warns of every retry.
