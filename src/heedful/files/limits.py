"""Limits on input, each far above real use. docs/inputs.md lists them."""

RECORD_CHARACTERS = 64_000_000
RECORD_DEPTH = 200
DOCUMENT_CHARACTERS = 1_000_000_000
"""For a JSON file that is not JSON Lines. Its text is held in memory."""
DAMAGED_RECORDS = 10_000
"""In one file. The rest of it is then not read."""
SETTINGS_CHARACTERS = 4_000_000
"""For a file that is read whole: a policy, a prompt, a `.env`."""

GZIP_BYTES = 256_000_000
GZIP_RATIO = 500
"""A gzipped file is refused once it has unpacked beyond both."""

RESULT_CALLS = 10_000
"""In one episode of a benchmark's results."""
LOG_CALLS = 100_000
"""In one conversation of a log."""
LOG_PAIRINGS = 10_000_000
"""Comparisons of a call with a result there: about 4,000 calls open at once."""


def check_calls(calls: int, most: int) -> None:
    if calls > most:
        raise ValueError(f"it has more than {most:,} calls or messages")
