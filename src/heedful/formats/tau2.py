"""Recognises the results of tau2-bench and tau-bench. Their suite is imported only then."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from heedful.files.codec import field_at
from heedful.formats import Contents, Format, Sample, Skip
from heedful.formats.result_files import model_names
from heedful.play.suite import Options
from heedful.trace.drafts import Read

if TYPE_CHECKING:
    from heedful.formats.tau2_files import FirstEditionFile, Tau2File


class Tau2Results(Format):
    name = "tau2-bench and tau-bench results for airline, retail and telecom"

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._files: dict[Path, Tau2File | FirstEditionFile] = {}

    def matches(self, sample: Sample) -> bool | Skip:
        path, fields = sample.path, sample.fields
        if fields.keys().isdisjoint(("simulations", "simulation_index", "task_id")):
            return False
        from heedful.formats import tau2_files as files
        from heedful.worlds.tau.world import DOMAINS

        if "info" in fields and fields.keys() & {"simulations", "simulation_index"}:
            domain = str(field_at(fields, "info", "environment_info", "domain_name"))
            agent = field_at(fields, "info", "agent_info", "llm")
            model = agent if isinstance(agent, str) and agent else path.stem
            if domain in (files.TELECOM, files.WORKFLOW):
                self._files[path] = files.TelecomFile.named(path, model, fields["info"])
            elif domain in DOMAINS:
                self._files[path] = files.Tau2File(path, domain, model)
            else:
                return Skip("other-domain tau2 file")
        elif {"task_id", "termination_reason", "reward_info"} <= fields.keys():
            if path.parent.name == "simulations" and (path.parent.parent / "results.json").exists():
                return Skip("")
            return Skip("file", "of tau2 simulations without their tasks")
        elif {"task_id", "traj"} <= fields.keys() and (
            likeliest := files.first_edition_domain(path)
        ):
            self._files[path] = files.FirstEditionFile(path, likeliest)
        return path in self._files

    def contents(self, paths: Sequence[Path]) -> Contents:
        return Contents({f"tau2-{self._files[path].domain}": {} for path in paths})

    def read(self, paths: Sequence[Path]) -> Iterator[Read]:
        for domain in sorted({self._files[path].domain for path in paths}):
            files = [self._files[path] for path in paths if self._files[path].domain == domain]
            models = model_names({file.origin for file in files})
            for file in files:
                yield from file.read(models[file.origin])
