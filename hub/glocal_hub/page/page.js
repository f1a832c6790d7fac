// Draws status.json, in which the hub has decided who needs attention.
// Text from gateways reaches the page only as text nodes, never as markup.

const POLL_MS = 3000;
const TIMEOUT_MS = 15000;
const PAGE_ROWS = 15;
const FIRST_VISITS = 50;
const MIN_VERSION_SEARCH = 4; // shorter text is found in many a version by chance

const USUAL_VIEW = { search: "", filter: "all", sort: "attention", direction: 1, page: 0 };
const view = { ...USUAL_VIEW };
let visitsShown = FIRST_VISITS;
let fleet = null;
let fetchedMs = 0;

const find = (selector) => document.querySelector(selector);
const count = (number) => number.toLocaleString("en");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const kilobytes = (bytes) => `${(bytes / 1000).toFixed(1)} KB`;
const disk = (mb) => (mb < 1000 ? `${mb} MB` : `${(mb / 1000).toFixed(1)} GB`);
const collator = new Intl.Collator("en", { numeric: true });

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child !== null && child !== false && child !== undefined));
  return node;
}

const titled = (node, title) => Object.assign(node, { title: title ?? "" });
const badge = (tone, text) => element("span", `badge ${tone}`, text);
const cell = (...children) => element("td", "", ...children);
const numberCell = (...children) => element("td", "number", ...children);
const none = () => element("span", "soft", "–");
const emptyRow = (text) => element("tr", "empty", Object.assign(cell(text), { colSpan: 9 }));
const toneOf = (concern) => (concern.no_cue ? "bad" : "warn");

// The hub writes commands between backticks, as a terminal shows them.
const prose = (text) =>
  element("bdi", "", ...text.split(/`([^`]*)`/).map((part, index) => (index % 2 ? element("code", "", part) : part)));
const notice = (tone, lead, text) => element("p", `notice ${tone}`, lead && element("b", "", `${lead} `), prose(text));

// Leaving unchanged parts alone keeps what the reader has selected in them.
function show(selector, children) {
  const parent = find(selector);
  children.forEach((child, index) => {
    const old = parent.children[index];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.children.length > children.length) parent.lastElementChild.remove();
}

// Ages are by the hub's clock, so the browser's need not be right. They go on growing while the hub is away.
const age = (time) => (time ? (Date.parse(fleet.now) - Date.parse(time) + Math.max(0, Date.now() - fetchedMs)) / 1000 : Infinity);

function duration(seconds) {
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 172800) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86400)} days`;
}

const ago = (seconds) => (seconds === Infinity ? "never" : seconds < 60 ? "just now" : `${duration(seconds)} ago`);
const lasting = (seconds) => (seconds < 60 ? "just now" : `for ${duration(seconds)}`);

const FILTERS = {
  all: () => true,
  attention: (gateway) => gateway.concerns.length > 0,
  unstarted: (gateway) => gateway.activity === "not started",
  pinned: (gateway) => gateway.pinned,
};

const SORT_KEYS = {
  name: (gateway) => gateway.name,
  contact: (gateway) => age(gateway.last_contact),
  vectors: (gateway) => gateway.vectors,
  model: (gateway) => `${gateway.detector} ${gateway.model}`,
  sensors: (gateway) => gateway.sensors?.length ?? Infinity,
  disk: (gateway) => gateway.disk_free_mb ?? Infinity,
  software: (gateway) => gateway.software ?? "",
  attention: (gateway) => gateway.rank,
};

function compare(first, second) {
  const [a, b] = [first, second].map(SORT_KEYS[view.sort]);
  const order = typeof a === "string" ? collator.compare(a, b) : a - b;
  return view.direction * order || collator.compare(first.name, second.name);
}

function modelUse(gateway) {
  if (gateway.detector === "file") return "file";
  if (gateway.pinned) return "pinned";
  if (gateway.awaits_model) return gateway.activity === "live" || gateway.outdated ? "behind" : "awaiting";
  if (gateway.model) return "released";
  return gateway.detector === "own" ? "own" : "none";
}

const USES = {
  released: ["good", "with the released model"],
  pinned: ["info", "pinned"],
  file: ["info", "on a model file"],
  own: ["info", "on their own model"],
  behind: ["warn", "on an earlier model"],
  awaiting: ["", "to get the released model when they connect"],
  none: ["", "with no model"],
};

function visit(gateway) {
  const lines = gateway.concerns.map((concern) =>
    element(
      "p",
      "",
      badge(toneOf(concern), concern.title),
      titled(element("span", "since soft", lasting(age(concern.since))), concern.since),
      element("span", "advice", prose(concern.what), " ", element("span", "soft", prose(concern.remedy))),
    ),
  );
  return element("li", "", identity(gateway), element("div", "", ...lines));
}

function identity(gateway) {
  return element("div", "who", element("span", "name", gateway.name), gateway.site && element("small", "", element("bdi", "", gateway.site)));
}

function drawAttention() {
  const troubled = fleet.gateways.filter(FILTERS.attention).sort((first, second) => first.rank - second.rank);
  const size = fleet.need_attention;
  const title = size ? `${count(size)} of ${plural(fleet.gateways.length, "gateway")} need${size === 1 ? "s" : ""} attention` : "No gateway needs attention";
  if (find("#attention-title").textContent !== title) find("#attention-title").textContent = title;
  find("#attention").className = `card ${size ? toneOf(fleet.attention[0]) : "good"}`;
  document.title = size ? `(${size}) Glocal fleet` : "Glocal fleet";
  show("#visits", troubled.slice(0, visitsShown).map(visit));
  Object.assign(find("#more"), { hidden: size <= visitsShown, textContent: `Show ${count(Math.min(size - visitsShown, 10 * FIRST_VISITS))} more` });
}

function drawSummary() {
  const gateways = fleet.gateways.filter((gateway) => !gateway.revoked);
  const total = (test) => gateways.filter(test).length;
  const tile = (title, value, detail) =>
    element("div", "card", element("h2", "", title), element("strong", "", value), element("p", "soft", detail));
  const released = fleet.models.find((model) => model.version === fleet.model);
  const vectors = fleet.gateways.reduce((sum, gateway) => sum + gateway.vectors, 0);
  const withdrawn = fleet.withdrawn.length ? ` · ${count(fleet.withdrawn.length)} withdrawn` : "";
  show("#tiles", [
    released
      ? tile("The whole fleet's model", element("code", "", fleet.model), `Release ${fleet.release} · from ${plural(released.contributor_count, "gateway")}`)
      : tile("The whole fleet's model", "None yet", fleet.pending ? "Training is due" : "Waiting for labelled data"),
    tile("Running live", count(total((gateway) => gateway.activity === "live")), `${count(total(FILTERS.unstarted))} not started`),
    tile("Have sent vectors", count(total((gateway) => gateway.vectors)), plural(vectors, "vector") + withdrawn),
  ]);

  const staged = [...new Set([fleet, ...fleet.sites].map((each) => each.staged).filter(Boolean))];
  show("#notices", [
    fleet.held && notice("info", "On hold.", `Staged: ${staged.join(", ") || "nothing"}. To end the hold: \`glocal-hub release\``),
    fleet.problem && notice("warn", "Last training:", fleet.problem),
    ...fleet.advice.map((advice) => notice("warn", null, advice)),
  ].filter(Boolean));

  const shares = Object.entries(USES)
    .map(([use, [tone, label]]) => ({ tone, label, size: total((gateway) => modelUse(gateway) === use) }))
    .filter(({ size }) => size);
  show("#rollout", shares.map(({ tone, size }) => {
    const segment = element("span", tone);
    segment.style.flexGrow = size;
    return segment;
  }));
  show("#legend", shares.map(({ tone, label, size }) => element("li", `dot ${tone}`, element("b", "", count(size)), ` ${label}`)));
  show("#sites", fleet.sites.map((site) => element(
    "li",
    "",
    element("b", "", element("bdi", "", site.name)),
    element("span", "soft", ` · ${plural(site.gateways, "gateway")} · `),
    site.model ? element("code", "", site.model) : "no model",
    site.model && site.trained_for !== site.name && element("span", "soft", ", not its own: it was trained for ", element("bdi", "", site.trained_for ?? "the whole fleet")),
  )));
  find("#source").textContent = [fleet.method && `${fleet.method} method`, fleet.broker].filter(Boolean).join(" · ");
}

function detector(gateway) {
  const version = gateway.model && element("code", "", gateway.model);
  const words = { hub: [version], blend: [version, " with its own"], own: ["its own"], file: ["a file"], none: ["none"] };
  const use = modelUse(gateway);
  return element(
    "span",
    "",
    ...(words[gateway.detector] ?? [none()]),
    " ",
    (use === "pinned" || use === "behind") && badge(USES[use][0], use),
    use === "awaiting" && !gateway.revoked && element("small", "", "gets ", element("code", "", gateway.awaits_model), " when it connects"),
  );
}

function sensor({ name, state, battery_percent }) {
  const notes = [state !== "working" && state.replace("_", " "), battery_percent !== null && `${battery_percent}%`].filter(Boolean);
  return name + (notes.length ? ` (${notes.join(", ")})` : "");
}

function gatewayRow(gateway) {
  const contact = ago(age(gateway.last_contact));
  const isLive = gateway.activity === "live" && !document.body.classList.contains("stale");
  const state = gateway.revoked ? "revoked" : gateway.activity === "not started" ? "not started" : null;
  const cells = [
    identity(gateway),
    titled(element("span", isLive ? "dot good" : "dot soft", contact), gateway.last_contact),
    gateway.upload
      ? titled(element("span", "", plural(gateway.vectors, "vector")), `${gateway.freeze_vectors} of freezes, ${kilobytes(gateway.upload_bytes)}`)
      : none(),
    detector(gateway),
    gateway.sensor_health.map(sensor).join(", ") || none(),
    gateway.disk_free_mb === null ? none() : disk(gateway.disk_free_mb),
    gateway.software ?? none(),
    element(
      "span",
      "badges",
      state && badge("", state),
      gateway.trusted && badge("info", "trusted"),
      ...gateway.concerns.map((concern) => titled(badge(toneOf(concern), concern.title), concern.what)),
    ),
  ];
  return element("tr", "", ...[...document.querySelectorAll("[data-sort]")].map((heading, index) => {
    const node = element("td", heading.dataset.sort, cells[index]);
    node.dataset.label = heading.textContent; // a phone shows no headings
    return node;
  }));
}

function isSought(gateway) {
  const wanted = view.search.trim().toLowerCase();
  return [gateway.name, gateway.site ?? ""].some((text) => text.toLowerCase().includes(wanted))
    || (wanted.length >= MIN_VERSION_SEARCH && gateway.model?.startsWith(wanted));
}

function drawGateways() {
  const sought = fleet.gateways.filter(isSought);
  const matches = sought.filter(FILTERS[view.filter]).sort(compare);
  const lastPage = Math.max(0, Math.ceil(matches.length / PAGE_ROWS) - 1);
  view.page = Math.min(view.page, lastPage);
  const first = view.page * PAGE_ROWS;
  const shown = matches.slice(first, first + PAGE_ROWS);
  const nothing = fleet.gateways.length ? "No gateway matches." : "No gateway has connected yet.";
  show("#gateways tbody", shown.length ? shown.map(gatewayRow) : [emptyRow(nothing)]);

  const hidden = view.search.trim() ? sought.length - matches.length : 0;
  find("#hint").hidden = !hidden;
  find("#hint span").textContent = `The filter hides ${plural(hidden, "matching gateway")}.`;
  find("#range").textContent = shown.length ? `${count(first + 1)}–${count(first + shown.length)} of ${count(matches.length)}` : "";
  find("#previous").disabled = view.page === 0;
  find("#next").disabled = view.page === lastPage;
  for (const button of document.querySelectorAll("[data-filter]")) {
    button.ariaPressed = button.dataset.filter === view.filter;
  }
  for (const button of document.querySelectorAll("[data-sort]")) {
    button.parentElement.ariaSort = button.dataset.sort === view.sort ? (view.direction > 0 ? "ascending" : "descending") : null;
  }
}

function drawModels() {
  const rows = fleet.models.map((model) => {
    const users = fleet.gateways.filter((gateway) => gateway.model === model.version).length;
    return element(
      "tr",
      "",
      cell(element("code", "", model.version)),
      cell(element("bdi", "", model.site ?? "the fleet")),
      cell(badge({ released: "good", staged: "info" }[model.stage] ?? "", model.stage), model.damaged && badge("bad", "damaged")),
      titled(cell(ago(age(model.trained))), model.trained),
      numberCell(model.last_release ?? none()),
      numberCell(count(model.contributor_count)),
      numberCell(model.validation_auc?.toFixed(3) ?? none()),
      numberCell(kilobytes(model.size_bytes)),
      numberCell(users ? plural(users, "gateway") : none()),
    );
  });
  show("#models tbody", rows.length ? rows : [emptyRow("No model has been trained yet.")]);
}

function setState(tone, text, alarm) {
  const live = find("#live");
  live.className = `badge dot ${tone}`;
  if (live.textContent !== text) live.textContent = text;
  document.body.classList.toggle("stale", tone === "bad");
  show("#alarms", alarm ? [alarm] : []);
}

async function fetchFleet() {
  const response = await fetch("status.json", { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw Object.assign(new Error(), { reason: await response.text() });
  const status = await response.json();
  const byName = new Map(status.gateways.map((gateway) => [gateway.name, Object.assign(gateway, { concerns: [], rank: Infinity })]));
  status.attention.forEach((concern, rank) => {
    const gateway = byName.get(concern.gateway);
    gateway.concerns.push(concern);
    gateway.rank = Math.min(gateway.rank, rank);
  });
  return status;
}

async function refresh() {
  try {
    fleet = await fetchFleet();
    fetchedMs = Date.now();
    if (fleet.broker_problem) setState("bad", "Cut off", notice("bad", "The hub cannot hear the fleet.", fleet.broker_problem));
    else if (fleet.pending) setState("info", "Training or publishing");
    else setState("good", "Live");
  } catch ({ reason }) {
    const shown = fleet ? ` This page is as of ${new Date(fleet.now).toLocaleString()}.` : "";
    if (reason) setState("bad", "The hub cannot read its state", notice("bad", null, reason + shown));
    else setState("bad", "The hub does not answer", notice("bad", null, `Check that \`glocal-hub run\` is running.${shown}`));
  }
  if (!fleet) return;
  drawAttention();
  drawSummary();
  drawGateways();
  drawModels();
}

async function poll() {
  if (!document.hidden || !fleet) await refresh();
  setTimeout(poll, POLL_MS);
}

// The view lives in the address, so that a reload or a bookmark keeps it.
function look(change) {
  Object.assign(view, { page: 0 }, change);
  const unusual = Object.entries(view).filter(([key, value]) => value !== USUAL_VIEW[key]);
  history.replaceState(null, "", `${location.pathname}${unusual.length ? "?" : ""}${new URLSearchParams(unusual)}`);
  if (fleet) drawGateways();
}

function restoreView() {
  const saved = Object.fromEntries(new URLSearchParams(location.search));
  if (Object.hasOwn(FILTERS, saved.filter)) view.filter = saved.filter;
  if (Object.hasOwn(SORT_KEYS, saved.sort)) view.sort = saved.sort;
  view.direction = saved.direction === "-1" ? -1 : 1;
  view.page = Math.max(0, Number.parseInt(saved.page) || 0);
  view.search = find("#search").value = saved.search ?? "";
}

for (const button of document.querySelectorAll("[data-filter]")) {
  button.onclick = () => look({ filter: button.dataset.filter });
}
for (const button of document.querySelectorAll("[data-sort]")) {
  const { sort } = button.dataset;
  button.onclick = () => look({ sort, direction: sort === view.sort ? -view.direction : 1 });
}
find("#search").oninput = () => look({ search: find("#search").value });
find("#hint button").onclick = () => look({ filter: "all" });
find("#more").onclick = () => {
  visitsShown += 10 * FIRST_VISITS;
  drawAttention();
};
document.onvisibilitychange = () => document.hidden || refresh();
find("#previous").onclick = () => look({ page: view.page - 1 });
find("#next").onclick = () => look({ page: view.page + 1 });
restoreView();
poll();
