"""What a command exits with."""

DONE, MISSED, BAD_INPUT, INCOMPLETE, INTERRUPTED = 0, 1, 2, 3, 130
EXPLANATION = (
    "Exit status: 0 done, whatever the score; 1 a --fail-... threshold was missed, or a check "
    "found a fault; 2 bad usage or input; 3 some episodes could not be played or read."
)
