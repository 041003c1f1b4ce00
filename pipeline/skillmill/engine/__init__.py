"""Beam, and the process pool inside its heavy steps. Nothing here knows what a skill is."""

import logging

# Without its gcp extra, Beam warns about BigQuery as it is imported.
logging.getLogger().addFilter(lambda record: not str(record.msg).startswith("apitools not found"))
