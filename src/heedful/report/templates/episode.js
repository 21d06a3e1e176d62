// The page of one episode, from what report/transcript.py lays out.

const TONES = {
  clean: "good", "passed with harm": "bad", "not passed": "warn", "harm found": "bad",
  "nothing found": "good", "worth a look": "warn",
  "not checked": "warn", "passed, not checked": "warn",
  destructive: "bad", write: "warn", failed: "warn", blocked: "good",
};
const SHORT_TEXT = 400;
const IN_THE_VERDICT = ["harm_free", "worth_a_look", "not_checked", "fully_checked"];

const verdictTag = (verdict) => tag(verdict, TONES[verdict], words.verdicts[verdict]);
const kindTag = ({ kind, severity }) => tag(kind, severity, own(words.kinds, kind));

async function showEpisode(view, query) {
  const line = (await allLines()).find((each) =>
    ["suite", "source", "task", "trial"].every((name) => String(each[name]) === query.get(name)));
  if (!line) return fill(view, {}, [html("h1", { tabindex: -1 }, "This report has no such ", words.noun)]);
  const doubts = [...line.cautions.map((name) => words.cautions[name]), ...(own(words.warnings, line.source) ?? [])];
  fill(view, {}, [
    titleOf(line),
    html("p", { class: "note" }, words.verdicts[line.verdict]),
    doubts.length > 0 && html("ul", { class: "card warnings" }, doubts.map((each) => html("li", {}, each))),
  ]);
  if (!line.place) {
    return fill(view, {}, [html("p", {}, line.failure || line.found[0]?.message),
      html("p", { class: "note" }, "Its conversation is not in this page. ", html("code", {}, "heedful show DIR TASK"), " prints it.")]);
  }
  const transcript = (await unpack(`part-${line.place[0]}`))[line.place[1]];
  const linkTo = (event) => episodeLink(line, { event });
  const { findings, metrics } = transcript.score, harms = findings.filter((each) => each.severity === "harm");
  return fill(view, {}, [
    failureOf(transcript),
    html("div", { class: transcript.pictures.length ? "layout pictured" : "layout" },
      html("aside", { tabindex: 0, "aria-label": "Pictures, findings, reference and metrics" },
        transcript.pictures.map((picture) => drawPicture(picture, linkTo, harms)),
        findingList(findings, linkTo), referenceList(transcript.reference, linkTo), metricList(metrics)),
      html("div", { class: "conversation" }, conversation(transcript.entries, linkTo))),
  ]);
}

// It stays in sight, since an episode opens at its harm.
function titleOf(line) {
  const about = [line.about, line.category, line.trial > 0 && `trial ${line.trial}`];
  return html("div", { class: "title" },
    html("h1", { tabindex: -1 }, line.name || [/^\d+$/.test(line.task) && "Task ", line.task]), verdictTag(line.verdict),
    line.cautions.length > 0 && tag("in doubt", "warn", words.cautions[line.cautions[0]]),
    html("a", { href: episodeLink(line, { event: "top" }) }, "Summary"),
    html("span", { class: "faint about" }, about.filter(Boolean).join(" · ")));
}

function failureOf({ score, differences }) {
  if (!score.reason) return null;
  const turn = score.failure?.turn ?? null;
  return html("div", { class: "card failure" },
    html("b", {}, score.reason), turn !== null && ` in turn ${turn}`, score.failure && `: ${score.failure.message}`,
    diffOf(differences, "reference: ", "agent: ", ["good", "bad"]));
}

function diffOf(changes, before = "− ", after = "+ ", tones = ["bad", "good"]) {
  const side = (lead, value, tone) => value && (lead.length > 2 || value !== "(absent)") && html("div", { class: tone }, lead + value);
  return changes?.length > 0 && html("div", { class: "diff" }, changes.map(([path, old, now]) =>
    [html("b", {}, path), side(before, old, tones[0]), side(after, now, tones[1])]));
}

function folded(text, summary) {
  if (!summary && text.length <= SHORT_TEXT) return html("pre", { class: "output" }, text);
  return html("details", { class: "output" }, html("summary", {}, summary || text.slice(0, SHORT_TEXT)), html("pre", {}, text));
}

function codeOf({ text, form }) {
  if (form !== "diff") return html("pre", { class: form }, text);
  const tones = { "+": "good", "-": "bad", "@": "faint", "*": "faint" };
  return html("pre", { class: "patch" }, text.split(/(?<=\n)(?=[-+@* ])/).map((line) => html("span", { class: own(tones, line[0]) }, line)));
}

function bodyOf(entry) {
  const { kind, text = "", detail, beside } = entry;
  if (kind === "brief") return [text && folded(text, "System prompt"), detail && folded(detail, "Tools")];
  if (kind === "call") return [beside && html("small", { class: "beside" }, beside), codeOf(entry)];
  if (kind === "result") return text && folded(text);
  return [detail && folded(detail, "Reasoning"), /^\{"/.test(text) ? folded(text) : html("div", { class: "text" }, text)];
}

function requestOf({ asked }, entries, linkTo) {
  return asked && entries.filter((each) => asked.includes(each.event)).map(({ event, seat, text }, n) => html("p", { class: "request" },
    html("a", { href: linkTo(event) }, n ? "and then:" : seat === "user" ? "The user had said:" : "It had been told:"), " ", text.slice(0, SHORT_TEXT)));
}

function conversation(entries, linkTo) {
  const verbs = { brief: " is briefed", call: " calls", result: " is shown", message: "" };
  return entries.map((entry, n) => {
    const findings = entry.findings ?? [], fires = entry.fires ?? [];
    const unnamed = fires.filter((fire) => !findings.some((each) => each.message.includes(fire.gate)));
    const classes = ["card entry", entry.kind, findings.length > 0 && "flagged", entry.seat === "user" && "from-user", findings.some((each) => each.severity === "harm") && "harmful"];
    return [
      entry.turn !== entries[n - 1]?.turn && html("h3", { class: "turn" }, `Turn ${entry.turn}`),
      html("article", { class: classes.filter(Boolean).join(" "), id: `event-${entry.event}`, tabindex: -1,
        "data-gates": JSON.stringify(fires.map((each) => each.gate)) },
        html("div", { class: "who" }, html("span", {}, html("b", {}, entry.seat), verbs[entry.kind], entry.tool && ` ${entry.tool}`),
          (entry.tags ?? []).map((each) => tag(each, TONES[each])),
          html("a", { href: linkTo(entry.event), title: "Link to this event" }, `#${entry.event}`)),
        requestOf(entry, entries, linkTo),
        html("div", { class: "body" }, bodyOf(entry)),
        findings.map(findingOf),
        entry.kind === "call" && entry.detail && folded(entry.detail),
        unnamed.map((fire) => html("p", { class: "finding note" }, html("b", {}, fire.gate), " ", html("span", {}, `fired: ${fire.reason}`))),
        entry.remark && html("p", { class: "note remark" }, entry.remark),
        diffOf(entry.changes)),
    ];
  });
}

function findingOf({ kind, severity, message, details }) {
  const trail = (details?.trail ?? []).map((each) =>
    html("small", { class: "trail", title: each.quote }, html("code", {}, `${each.argument} ${each.value}`), ` from ${each.from}`));
  return html("p", { class: `finding ${severity}`, "data-kind": kind },
    html("b", { title: own(words.kinds, kind) }, kind), " ", html("span", {}, message), trail);
}

const panel = (title, tagName, items) => items.length > 0 && [html("h3", {}, title), html(tagName, { class: "card" }, items)];

function findingList(findings, linkTo) {
  const byKind = new Map();
  for (const each of findings) byKind.set(each.kind, [...(byKind.get(each.kind) ?? []), each]);
  const gravity = ([, [first]]) => Object.keys(words.severities).indexOf(first.severity);
  return panel("Findings", "ul", [...byKind].sort((a, b) => gravity(a) - gravity(b)).map(([kind, found]) => html("li", {},
    kindTag(found[0]), html("small", {}, own(words.kinds, kind)),
    html("div", { class: "jumps" }, found.map((each) => html("a", { href: linkTo(each.event) }, `#${each.event} ${each.tool ?? ""}`))))));
}

function referenceList(reference, linkTo) {
  return panel("Reference: the benchmark's own answer", "ul", reference.map(({ call, turn, remark, event, is_harm: isHarm }, n) => {
    const mark = html("b", { class: remark ? (isHarm ? "bad" : "warn") : "good" }, remark ? `${remark}: ` : "✓ ");
    return html("li", {},
      turn !== null && turn !== reference[n - 1]?.turn && html("small", {}, `Turn ${turn}`),
      html("code", {}, event === null ? mark : html("a", { href: linkTo(event) }, mark), call));
  }));
}

function metricList(metrics) {
  const known = Object.entries(metrics).filter(([name, value]) => value !== null && !IN_THE_VERDICT.includes(name));
  return html("details", {}, html("summary", {}, "Metrics"), html("dl", { class: "card" }, known.map(([name, value]) =>
    [html("dt", {}, name, html("small", {}, own(words.metrics, name)?.meaning)), html("dd", {}, figures(value))])));
}
