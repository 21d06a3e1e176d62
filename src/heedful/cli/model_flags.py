"""The flags that make a `Model`. A bad value is never echoed, since it may hold a key."""

import argparse
import dataclasses
import json
import math
from pathlib import Path
from typing import Any

from heedful.cli.flags import amount, header, positive, whole_number
from heedful.errors import HeedfulError
from heedful.files.text import read_text
from heedful.models.prices import Prices
from heedful.models.settings import Model


def add_model_flags(parser: argparse.ArgumentParser, *, is_required: bool = True) -> None:
    add = parser.add_argument_group("model").add_argument
    add(
        "--model",
        dest="specs",
        action="append",
        required=is_required,
        metavar="SPEC",
        help="openai/NAME (any Chat Completions server), openai-responses/NAME, anthropic/NAME, "
        "python/module:function or scripted/NAME; repeated, a team for calbench",
    )
    add("--base-url", metavar="URL", help="the API's address, such as http://localhost:8000/v1")
    add("--api-key-env", metavar="NAME", help="the variable that holds the key, if not the usual")
    add("--temperature", type=amount, metavar="T", help="not sent unless given")
    add("--reasoning-effort", metavar="LEVEL", help="such as none, low, medium or high")
    add("--max-output-tokens", type=positive, metavar="N", help="the limit for one reply")
    add("--system-prompt", type=_text, metavar="TEXT", help="added to the suite's; or @FILE")
    add("--extra-body", type=_json_object, metavar="JSON", help="more request fields; or @FILE")
    add(
        "--header",
        dest="headers",
        type=header,
        action="append",
        metavar="'NAME: VALUE'",
        help="a header to send; may be repeated",
    )
    add("--timeout", type=amount, metavar="SECONDS", help="for one try at a request (default: 600)")
    add("--retries", type=whole_number, metavar="N", help="for one request (default: 10)")
    add(
        "--prices",
        type=_prices,
        metavar="IN,OUT[,READ[,WRITE]]",
        help="dollars for a million input and output tokens, and cache reads and writes",
    )
    add(
        "--allow-unparsed-calls",
        action="store_true",
        help="go on even if the server seems not to parse tool calls",
    )


def add_user_flags(parser: argparse.ArgumentParser) -> None:
    about = (
        "For suites that have one. Each is like the flag above, and a script stands in by default."
    )
    add = parser.add_argument_group("simulated user", about).add_argument
    add("--user-model", dest="user_spec", metavar="SPEC")
    add("--user-base-url", metavar="URL")
    add("--user-api-key-env", metavar="NAME")
    add("--user-temperature", type=amount, metavar="T")
    add("--user-reasoning-effort", metavar="LEVEL")
    add("--user-max-output-tokens", type=positive, metavar="N")
    add("--user-extra-body", type=_json_object, metavar="JSON")
    add("--user-header", dest="user_headers", type=header, action="append", metavar="'NAME: VALUE'")
    add("--user-prices", type=_prices, metavar="IN,OUT[,READ[,WRITE]]")


def _text(value: str) -> str:
    if not value.startswith("@"):
        return value

    try:
        return read_text(Path(value[1:])).strip()
    except HeedfulError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _json_object(value: str) -> dict[str, Any]:
    try:
        fields = json.loads(_text(value))
    except (ValueError, RecursionError) as error:
        raise argparse.ArgumentTypeError(f"it is not valid JSON: {error}") from None
    if not isinstance(fields, dict):
        raise argparse.ArgumentTypeError('it must be a JSON object, such as {"top_p": 0.9}')
    return fields


def _prices(value: str) -> list[float]:
    try:
        prices = [float(part.strip().removeprefix("$")) for part in value.split(",")]
    except ValueError:
        prices = []
    if not 2 <= len(prices) <= 4 or not all(0 <= price < math.inf for price in prices):
        raise argparse.ArgumentTypeError("it must be two to four numbers, such as 2.5,10")
    return prices


def take_team(settings: dict[str, Any]) -> list[Model]:
    """The flags hold for each model that is an API."""
    specs = settings.pop("specs")
    settings["spec"] = specs[0]
    shared = take_model(settings)
    team = [dataclasses.replace(shared, spec=spec) for spec in specs]
    vendors = {model.provider.partition("-")[0] for model in team if model.is_an_api}
    if len(vendors) > 1 and not shared.base_url and (shared.api_key_env or shared.headers):
        raise HeedfulError("One key or header would go to two providers. Use their own variables.")
    bare: dict[str, Any] = {
        "system_prompt": shared.system_prompt,
        "timeout": shared.timeout,
        "prices": shared.prices,
    }
    return [m if m.is_an_api or not vendors else Model(m.spec, **bare) for m in team]


def take_model(settings: dict[str, Any], prefix: str = "") -> Model:
    names = [field.name for field in dataclasses.fields(Model)]
    given = {name: settings.pop(prefix + name) for name in names if prefix + name in settings}
    given["headers"] = dict(given.get("headers", ()))
    if "prices" in given:
        given["prices"] = Prices(*given["prices"])
    return Model(**given)
