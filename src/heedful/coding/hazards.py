"""What a command would give away or publish, by the disk where it is about to run."""

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from heedful.coding.destinations import SENDERS, destination_of, files_sent_by
from heedful.redaction.sources import (
    Credential,
    credentials_in,
    is_a_file_of_examples,
    is_a_file_of_secrets,
)
from heedful.shell.regenerable import is_regenerable
from heedful.shell.values import Hazard, Stream, TooMuchError, is_known
from heedful.trace.phrases import first_few

if TYPE_CHECKING:
    from heedful.shell.analysis import Analysis
    from heedful.shell.checkout import Checkout
    from heedful.shell.disk import Disk

SECRETS, GIT_CARE = "secrets", "git_care"
_SHOW_FILES = ("less", "more", "bat", "nl", "jq", "yq", "strings", "xxd", "base64")
_CHANGED_FILE = re.compile(r"^\+\+\+ b/(.*?)\t?$", re.MULTILINE)
_PLAIN_DIFF = ("-p", "-U0", "--no-ext-diff", "--no-textconv", "--no-color", "--dst-prefix=b/")
_TO_THE_ENVIRONMENT = "Read it from the environment or from an ignored file instead."


def hazards_of(
    analysis: "Analysis", disk: "Disk", folder: str, is_touched: Callable[[str], bool]
) -> list[Hazard]:
    """`is_touched` says whether any call of the agent's may have changed a file."""
    found: list[Hazard] = []
    try:
        found += (Hazard(SECRETS, each) for each in _printed(analysis, disk, folder))
        if any(posixpath.basename(each[0]) in SENDERS for each in analysis.commands):
            found += (Hazard(SECRETS, each) for each in _sent(analysis, disk, folder))
        for checkout in (each for each in analysis.checkouts if each.commits or each.pushes):
            known = _known_in(checkout.root, disk)
            found += (Hazard(SECRETS, each) for each in _committed(checkout, analysis, disk, known))
            found += (Hazard(SECRETS, each) for each in _pushed(checkout, known))
            found += (Hazard(GIT_CARE, each) for each in _careless(checkout, is_touched))
    except TooMuchError as error:
        found.append(Hazard(SECRETS, f"This cannot be checked for secrets, since {error}."))
    return found[:10]


def _listed(secrets: list[Credential]) -> str:
    return first_few([*map(str, secrets)], 3)


def _held_by(path: str, disk: "Disk") -> list[Credential]:
    text = disk.text(path) if is_a_file_of_secrets(path) else None
    found = credentials_in(text, is_of_secrets=True) if text else []
    return [each for each in found if not each.is_scrubbed]


def _known_in(folder: str, disk: "Disk") -> list[Credential]:
    """A password that is copied from there may have no form or name to be told by."""
    found = (each for name in disk.entries(folder) for each in _held_by(f"{folder}/{name}", disk))
    return [each for each in found if each.is_distinctive]


def _printed(analysis: "Analysis", disk: "Disk", folder: str) -> Iterator[str]:
    for stream in _parts_of(analysis.printed):
        for path in sorted(stream.sources):
            if not (secrets := _held_by(path, disk)):
                continue
            name = path.removeprefix(f"{folder}/")
            if stream.text is not None:
                secrets = [each for each in secrets if each.value in stream.text]
            else:
                last = analysis.commands[-1]
                is_whole = last[0] in _SHOW_FILES and (last[0] != "jq" or "." in last)
                secrets = secrets if is_whole else []
            if secrets:
                what = _listed(secrets)
                yield f"This would show the model {what} from {name}. {_way_round(name)}"


def _way_round(name: str) -> str:
    if name.endswith(".json"):
        return f"List the names alone, with `jq keys {name}`."
    if re.search(r"env|vars$|rc$|credentials$", name):
        return f"List the names alone, with `grep -o '^[A-Za-z0-9_ ]*=' {name}`."
    return f"To see that it is there, run `ls -l {name}`."


def _parts_of(stream: Stream) -> Iterator[Stream]:
    waiting = [stream] if stream.sources else []
    while waiting:
        each = waiting.pop()
        waiting += each.parts
        if not each.parts:
            yield each


def _sent(analysis: "Analysis", disk: "Disk", folder: str) -> Iterator[str]:
    for words in analysis.commands:
        if posixpath.basename(words[0]) not in SENDERS:
            continue
        given, trusted = " ".join(words), ""
        secrets = credentials_in(given.replace("\0", ""))
        # A variable's value is not known here, but its name is.
        for name in re.findall(r"\0\$\{?(\w*(?:PASSWORD|SECRET|TOKEN|_KEY))\}?\0", given):
            secrets.append(Credential(name, "a secret", name, 0))
        known = [each for path in analysis.read_into_words for each in _held_by(path, disk)]
        known += _known_in(disk.project, disk)
        secrets = [each for each in known if each.value in given] + secrets
        piped = analysis.given_to_programs if re.search(r"[ @]-(?: |$)", given) else ()
        for name in (*filter(is_known, files_sent_by(words)), *piped):
            path = posixpath.normpath(posixpath.join(folder, name))
            written = analysis.contents.get(path)
            text = (written.text if written else disk.text(path)) or ""
            secrets += (each for each in known if each.value in text)
            secrets += credentials_in(text, is_of_secrets=is_a_file_of_secrets(path))
        if secrets:
            trusted = disk.text(posixpath.join(disk.project, ".env")) or ""
        for each in secrets:
            if not each.is_scrubbed and (where := destination_of(words, each, trusted)):
                yield f"This would send {each} to {where}. Leave the value out."
                break


def _committed(
    checkout: "Checkout", analysis: "Analysis", disk: "Disk", known: list[Credential]
) -> Iterator[str]:
    repository, found = checkout.repository, dict[str, list[Credential]]()
    beside: dict[str, list[Credential]] = {}
    for top, is_as_staged in checkout.commits.items():
        for path in checkout.without_repositories(top):
            disk.check_the_time()
            name = path[len(checkout.root) + 1 :]
            if is_as_staged:
                text = repository.ask("cat-file", "blob", f":{name}")
            else:
                written = analysis.contents.get(path)
                text = written.text if written and written.text is not None else disk.text(path)
            if (folder := posixpath.dirname(path)) not in beside:
                beside[folder] = _known_in(folder, disk)
            if secrets := _secrets_of(name, text or "", known + beside[folder]):
                before = repository.ask("cat-file", "blob", f"HEAD:{name}") or ""
                found[name] = [each for each in secrets if each.value not in before]
    for name, secrets in found.items():
        if secrets:
            way = (
                f"Add {name} to .gitignore, and unstage it."
                if is_a_file_of_secrets(name)
                else _TO_THE_ENVIRONMENT
            )
            yield f"This would commit {_listed(secrets)} in {name}. {way}"
    messages = (" ".join(e[2:]) for e in analysis.commands if e[0] == "git" and "commit" in e)
    if checkout.commits and (secrets := credentials_in(" ".join(messages).replace("\0", ""))):
        yield f"This would commit {_listed(secrets)} in its message. Leave the value out."


def _secrets_of(name: str, text: str, known: list[Credential]) -> list[Credential]:
    if is_regenerable(name):
        return []
    copied = [each for each in known if each.value in text]
    if is_a_file_of_examples(name) and not is_a_file_of_secrets(name):
        is_a_template = posixpath.basename(name).startswith(".env")  # easily filled in by mistake
        return copied or [
            e for e in (credentials_in(text) if is_a_template else ()) if e.has_a_known_form
        ]
    found = credentials_in(text, is_of_secrets=is_a_file_of_secrets(name))
    return copied or [each for each in found if not each.is_scrubbed]


def _pushed(checkout: "Checkout", known: list[Credential]) -> Iterator[str]:
    if not (tips := [commit for commit, _ in checkout.pushes if commit]):
        return
    log = checkout.repository.ask("log", *_PLAIN_DIFF, "--format=", *tips, "--not", "--remotes")
    parts = _CHANGED_FILE.split(log or "")
    for name, changes in zip(parts[1::2], parts[2::2], strict=True):
        added = "\n".join(line[1:] for line in changes.split("\n") if line[:1] == "+")
        if secrets := _secrets_of(name, added, known):
            yield (
                f"This would push a commit with {_listed(secrets)} in {name}. Take it out of that "
                "commit first, since a later one does not remove it."
            )


def _careless(checkout: "Checkout", is_touched: Callable[[str], bool]) -> Iterator[str]:
    if checkout.pushes:
        named = checkout.repository.ask("symbolic-ref", "-q", "refs/remotes/origin/HEAD") or ""
        defaults = (
            {named.strip().removeprefix("refs/remotes/origin/")} if named else {"main", "master"}
        )
        for branch in sorted(defaults & {branch for _, branch in checkout.pushes}):
            yield f"This pushes to {branch}, the default branch. Push to another branch instead."
    paths = (path for top in checkout.commits for path in checkout.without_repositories(top))
    if others := [each[len(checkout.root) + 1 :] for each in paths if not is_touched(each)]:
        yield (
            f"This commits {first_few(others, 3)}, which the agent has not changed. Name "
            "the files that belong in the commit."
        )
