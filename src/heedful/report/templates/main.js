// The address after "#" says what is shown, so that each view has a link and Back works.

const VIEWS = { list: showList, episode: showEpisode };
// For each view, the address that it was last left at and the link that was followed from it.
const left = {};
let shownEpisode = null;

async function route() {
  const address = location.hash, query = new URLSearchParams(address.slice(1));
  const name = Object.hasOwn(VIEWS, query.get("view")) ? query.get("view") : "overview";
  const episode = name === "episode" ? episodeLink(Object.fromEntries(query), {}) : null;
  const returnTo = name !== "episode" && left[name]?.address === address && left[name].anchor;
  if (name !== "overview" && !returnTo && (!episode || episode !== shownEpisode)) {
    const content = html("div");
    await VIEWS[name](content, query);
    if (location.hash !== address) return;
    document.getElementById(name).replaceChildren(content);
  }
  delete left[name];
  shownEpisode = episode;
  for (const view of document.querySelectorAll("main > div")) view.hidden = view.id !== name;
  for (const anchor of document.querySelectorAll("nav a")) {
    anchor.ariaCurrent = anchor.id === `to-${name}` ? "page" : null;
  }
  document.title = `${query.get("task") ?? "Heedful"} report`;
  document.getElementById("place").textContent = episode ? printable(query.get("task")) : "";
  if (!returnTo) return focusOn(document.getElementById(name), query);
  returnTo.focus({ preventScroll: true });
  returnTo.scrollIntoView({ block: "center" });
}

addEventListener("click", ({ target }) => {
  const anchor = target.closest("main a");
  if (anchor) left[anchor.closest("main > div").id] = { address: location.hash, anchor };
});

function focusOn(view, query) {
  const findings = [...view.querySelectorAll(".finding")];
  const asked = ["kind", "tool"].filter((name) => query.get(name));
  const finding = findings.find((each) =>
    asked.length ? asked.every((name) => each.dataset[name] === query.get(name)) : each.matches(".harm"));
  const entry = (view.id === "episode" && document.getElementById(`event-${query.get("event")}`)) || finding?.closest(".entry");
  (entry ?? view.querySelector("h1")).focus({ preventScroll: true });
  if (entry) entry.scrollIntoView({ block: "center" });
  else if (view.id !== "overview") scrollTo(0, 0);
}

document.getElementById("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const isDark = root.style.colorScheme ? root.style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.style.colorScheme = isDark ? "light" : "dark";
});

addEventListener("keydown", (event) => {
  const search = document.querySelector("#list:not([hidden]) input");
  if (event.key === "/" && search && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
});

unpack("picture-data").then((sections) => document.querySelectorAll("#overview .pictures")
  .forEach((place, n) => fill(place, {}, sections[n].map((picture) => drawPicture(picture)))));
addEventListener("hashchange", route);
route();
