"""The prefixes by which `apm run` recognizes the workflow's lines in Snakemake's output."""

NOTICE_PREFIX = "apm: "
BUILD_PREFIX = "apm works in "
ERROR_PREFIX = "Error: "
