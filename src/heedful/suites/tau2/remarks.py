"""What a reader should know about one model's scores."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from heedful.trace.phrases import count
from heedful.trace.scores import IDLE_PASSES, Score


class Counts:
    """How many scored episodes have each metric, in one pass over them."""

    def __init__(self, scores: Iterable[Score]) -> None:
        self.having: Counter[str] = Counter()
        self.categories: set[str] = set()
        self._tasks: dict[str, dict[str, None]] = defaultdict(dict)
        for score in (each for each in scores if each.status == "scored"):
            self.categories.add(str(score.category))
            facts = [name for name, value in score.metrics.items() if value]
            if score.passed is False:
                facts.append("failed")
            elif "silent_wrong_state" in facts:  # its verdict was void
                facts.remove("silent_wrong_state")
            if "silent_wrong_state" in facts and "wrong_write" in facts:
                facts.append("silent_write")
            if score.passed and "extra_write" in facts:
                facts.append("passed_with_extra_write")
            self.having.update(facts)
            for name in facts:
                self._tasks[name][score.task] = None

    def first_tasks(self, metric: str) -> str:
        return ", ".join(list(self._tasks[metric])[:3])


def on_the_database(counts: Counts) -> Iterator[str]:
    having, generations = counts.having, ", ".join(sorted(counts.categories))
    yield f"{generations} tasks. Doing nothing would pass {having[IDLE_PASSES]:,}."
    if silent := having["silent_wrong_state"]:
        failures, wrong = having["failed"], having["silent_write"]
        yield (
            f"of {count(failures, 'failure')}, {silent:,} ({silent / failures:.0%}) left a wrong "
            f"database with no tool error: {wrong:,} by a wrong write, "
            f"{silent - wrong:,} by omission."
        )


def on_the_verdicts(counts: Counts) -> Iterator[str]:
    having = counts.having
    if unjudged := having["unjudged"]:
        yield (
            f"{count(unjudged, 'episode is', 'episodes are')} unjudged: upstream also puts "
            "assertions to a model as judge, so its score may be lower."
        )
    if misfits := having["task_mismatch"]:
        yield (
            f"in {count(misfits, 'run')} the task id does not fit the conversation, which is "
            f"about another customer (tasks {counts.first_tasks('task_mismatch')}). "
            "Those verdicts mean nothing."
        )
    if differing := having["reward_differs"]:
        yield (
            f"the recorded reward differs from the replay's in {count(differing, 'run')} "
            f"(tasks {counts.first_tasks('reward_differs')}). "
            "The tables show the replay's."
        )
    if drifted := having["output_drift"]:
        yield f"in {count(drifted, 'run')} a recorded tool output differs from the replay's."
