"""Who may answer held calls. An agent's token is no such credential."""

from dataclasses import dataclass, field

from aiohttp import BasicAuth, web

from heedful.errors import HeedfulError
from heedful.proxy.listening import is_the_secret

VARIABLE = "HEEDFUL_APPROVERS"
SIGN_ON = "sign-on"
"""The account of a company's proxy, which says in a header whom it has signed in."""
_SHORTEST = 16


@dataclass(frozen=True)
class Approvers:
    passwords: dict[str, str] = field(repr=False)
    name_header: str | None

    @classmethod
    def of(cls, listed: str, token: str | None, name_header: str | None) -> "Approvers":
        pairs = (each.strip().partition(":") for each in listed.split(",") if each.strip())
        passwords = {name: password for name, _, password in pairs}
        if "" in passwords or any(len(each) < _SHORTEST for each in passwords.values()):
            raise HeedfulError(
                f"{VARIABLE} must look like NAME:PASSWORD,NAME:PASSWORD, and each password must "
                f"have {_SHORTEST} characters or more."
            )
        if token in passwords.values():
            raise HeedfulError("An approver's password must not be the agent's token.")
        if bool(name_header) != (SIGN_ON in passwords):
            raise HeedfulError(
                f"--name-header and the account {SIGN_ON} in {VARIABLE} go together."
            )
        return cls(passwords, name_header)

    def name_of(self, request: web.Request) -> str:
        if not self.passwords:
            raise web.HTTPForbidden(text=f"This page is off until {VARIABLE} is set.")
        try:
            given = BasicAuth.decode(request.headers.get("Authorization", ""), "utf-8")
        except ValueError:
            given = BasicAuth("")
        password = self.passwords.get(given.login)
        if password is None or not is_the_secret(given.password, password):
            challenge = {"WWW-Authenticate": 'Basic realm="Heedful approvers", charset="UTF-8"'}
            raise web.HTTPUnauthorized(text="Sign in as an approver.", headers=challenge)
        if given.login != SIGN_ON:
            return str(given.login)
        if not (name := request.headers.get(str(self.name_header))):
            raise web.HTTPForbidden(text=f"The sign-on proxy sent no {self.name_header}.")
        return name
