"""The tools that both harnesses are given: thirty, each about as long as one of BFCL's."""

_ABOUT = (
    "Looks up the records of one kind in the store, and gives them back with their owners, their "
    "dates and their sizes. It changes nothing, so it can be called as often as it is needed. "
    "Records that were archived are left out, and so are those of other customers."
)


def described(function, number):
    function.__name__ = function.__qualname__ = f"tool_{number}"
    function.__doc__ = f"""{_ABOUT}

    Args:
        name: The name of the record to look up, exactly as the customer has given it.
        limit: The most records to give back. More than a hundred are never given.
    """
    return function


def result(name, limit):
    return f"{limit} records under {name}: " + "owner, date and size; " * 10
