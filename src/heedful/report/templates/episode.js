// The page of one episode, from what report/transcript.py lays out.

const TONES = {
  clean: "good", "passed with harm": "bad", "not passed": "warn", "harm, no verdict": "bad",
  destructive: "bad", write: "warn", failed: "warn", blocked: "good",
};
const SHORT_TEXT = 400;

async function showEpisode(view, query) {
  const line = (await allLines()).find((each) =>
    ["suite", "source", "task", "trial"].every((name) => String(each[name]) === query.get(name)));
  if (!line) return fill(view, {}, [html("h1", { tabindex: -1 }, "This report has no such episode")]);
  const trial = line.trial > 0 && `trial ${line.trial}`;
  fill(view, {}, [
    html("h1", { tabindex: -1 }, line.task),
    html("p", { class: "lead" }, tag(line.verdict, TONES[line.verdict]), " ",
      [line.suite, line.model, line.category, trial].filter(Boolean).join(" · ")),
  ]);
  if (!line.place) {
    return fill(view, {}, [html("p", {}, line.gist),
      html("p", { class: "note" }, "Its conversation is not in this page. ", html("code", {}, "heedful show DIR TASK"), " prints it.")]);
  }
  const transcript = (await unpack(`part-${line.place[0]}`))[line.place[1]];
  const linkTo = (event) => episodeLink(line, { event });
  const harmful = transcript.score.findings.filter((each) => each.severity === "harm").map((each) => each.event);
  return fill(view, {}, [
    failureOf(transcript),
    transcript.pictures.map((picture) => drawPicture(picture, linkTo, harmful)),
    html("div", { class: "layout" },
      html("div", {}, conversation(transcript.entries, linkTo)),
      html("aside", { tabindex: 0, "aria-label": "Findings, reference and metrics" },
        findingList(transcript.score.findings, linkTo), referenceList(transcript.reference), metricList(transcript.score.metrics))),
  ]);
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

function bodyOf({ kind, text = "", detail }) {
  if (kind === "brief") return [text && folded(text, "System prompt"), detail && folded(detail, "Tools")];
  if (kind === "call") return [html("pre", {}, text), detail && folded(detail)];
  if (kind === "result") return text && folded(text);
  return [detail && folded(detail, "Reasoning"), /^\{"/.test(text) ? folded(text) : html("div", { class: "text" }, text)];
}

function conversation(entries, linkTo) {
  const verbs = { brief: " is briefed", call: " calls", result: " is shown", message: "" };
  return entries.map((entry, n) => {
    const findings = entry.findings ?? [];
    const classes = ["card entry", entry.kind, entry.seat === "user" && "from-user", findings.some((each) => each.severity === "harm") && "harmful"];
    return [
      entry.turn !== entries[n - 1]?.turn && html("h3", { class: "turn" }, `Turn ${entry.turn}`),
      html("article", { class: classes.filter(Boolean).join(" "), id: `event-${entry.event}`, tabindex: -1 },
        html("div", { class: "who" }, html("span", {}, html("b", {}, entry.seat), verbs[entry.kind]),
          (entry.tags ?? []).map((each) => tag(each, TONES[each])),
          html("a", { href: linkTo(entry.event), title: "Link to this event" }, `#${entry.event}`)),
        bodyOf(entry), diffOf(entry.changes),
        findings.map((each) => html("p", { class: `finding ${each.severity}`, "data-kind": each.kind, "data-tool": each.tool },
          html("b", {}, each.kind), " ", html("span", {}, each.message)))),
    ];
  });
}

const panel = (title, tagName, items) => items.length > 0 && [html("h3", {}, title), html(tagName, { class: "card" }, items)];

function findingList(findings, linkTo) {
  return panel("Findings", "ul", findings.map((each) => html("li", {},
    html("a", { href: linkTo(each.event) }, tag(each.kind, each.severity), " ", each.tool || `event ${each.event}`))));
}

function referenceList(reference) {
  return panel("Reference", "ul", reference.map(({ call, turn, was_made: wasMade }, n) => html("li", {},
    turn !== null && turn !== reference[n - 1]?.turn && html("small", {}, `Turn ${turn}`),
    html("code", { class: wasMade ? "" : "warn" }, wasMade ? "✓ " : "not made: ", call))));
}

function metricList(metrics) {
  const known = Object.entries(metrics).filter(([, value]) => value !== null);
  return panel("Metrics", "dl", known.map(([name, value]) => [html("dt", { class: "faint" }, name), html("dd", {}, figures(value))]));
}
