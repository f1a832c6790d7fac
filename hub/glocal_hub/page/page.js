// Draws status.json. Text from gateways reaches the page only as text nodes, never as markup.

const POLL_MS = 3000;
const TIMEOUT_MS = 15000;
const PAGE_ROWS = 15;
const AWAY_S = 300; // five missed heartbeats
const LOW_DISK_MB = 200;

const view = { filter: "all", sort: "attention", direction: 1, page: 0 };
let fleet = null;

const find = (selector) => document.querySelector(selector);
const count = (number) => number.toLocaleString("en");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const kilobytes = (bytes) => `${(bytes / 1000).toFixed(1)} KB`;
const disk = (mb) => (mb < 1000 ? `${mb} MB` : `${(mb / 1000).toFixed(1)} GB`);
const collator = new Intl.Collator("en", { numeric: true });

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child !== null && child !== false));
  return node;
}

const titled = (node, title) => Object.assign(node, { title: title ?? "" });
const badge = (tone, text) => element("span", `badge ${tone}`, text);
const cell = (...children) => element("td", "", ...children);
const numberCell = (...children) => element("td", "number", ...children);
const none = () => element("span", "soft", "–");
const wideRow = (className, ...children) => element("tr", className, Object.assign(cell(...children), { colSpan: 8 }));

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

// Ages are by the hub's clock, so the browser's need not be right.
const age = (time) => (time ? (Date.parse(fleet.now) - Date.parse(time)) / 1000 : Infinity);

function ago(seconds) {
  if (seconds === Infinity) return "never";
  if (seconds < 60) return "just now";
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  if (seconds < 172800) return `${Math.floor(seconds / 3600)} h ago`;
  return `${Math.floor(seconds / 86400)} days ago`;
}

function concerns(gateway) {
  if (gateway.revoked) return [];
  return [
    gateway.suspect && ["bad", "Suspect", gateway.suspect],
    gateway.refusal && ["bad", "Refused", gateway.refusal],
    gateway.problem && ["warn", "Reports", gateway.problem],
    gateway.sensors?.length === 0 && ["warn", "No sensor", ""],
    (gateway.disk_free_mb ?? Infinity) < LOW_DISK_MB && ["warn", "Low disk", ""],
  ].filter(Boolean);
}

const FILTERS = {
  all: () => true,
  attention: (gateway) => gateway.concerns.length > 0,
  away: (gateway) => gateway.age_s > AWAY_S,
  pinned: (gateway) => gateway.pinned,
};

const SORT_KEYS = {
  name: (gateway) => gateway.name,
  contact: (gateway) => gateway.age_s,
  vectors: (gateway) => gateway.vectors,
  model: (gateway) => gateway.model ?? "",
  sensors: (gateway) => gateway.sensors?.length ?? Infinity,
  disk: (gateway) => gateway.disk_free_mb ?? Infinity,
  software: (gateway) => gateway.software ?? "",
  attention: (gateway) => ({ bad: 0, warn: 1 })[gateway.concerns[0]?.[0]] ?? 2,
};

function compare(first, second) {
  const [a, b] = [first, second].map(SORT_KEYS[view.sort]);
  const order = typeof a === "string" ? collator.compare(a, b) : a - b;
  return view.direction * order || collator.compare(first.name, second.name);
}

function modelUse(gateway) {
  if (!gateway.model) return "none";
  if (gateway.pinned) return "pinned";
  return gateway.model === fleet.model ? "released" : "behind";
}

const USES = {
  released: ["good", "on the released model"],
  pinned: ["info", "pinned"],
  behind: ["warn", "on an earlier model"],
  none: ["", "with no model from the hub"],
};

function drawSummary() {
  const { gateways } = fleet;
  const total = (test) => gateways.filter(test).length;
  const tile = (title, value, detail, tone = "") =>
    element("div", `card ${tone}`, element("h2", "", title), element("strong", "", value), element("p", "soft", detail));
  const released = fleet.models.find((model) => model.version === fleet.model);
  const troubled = total(FILTERS.attention);
  const vectors = gateways.reduce((sum, gateway) => sum + gateway.vectors, 0);
  const withdrawn = fleet.withdrawn.length ? ` · ${count(fleet.withdrawn.length)} withdrawn` : "";
  show("#tiles", [
    released
      ? tile("Released model", element("code", "", fleet.model), `Release ${fleet.release} · from ${plural(released.contributor_count, "gateway")}`)
      : tile("Released model", "None yet", fleet.pending ? "Training is due" : "Waiting for labelled data"),
    tile("Heard in the last 5 min", count(gateways.length - total(FILTERS.away)), `of ${plural(gateways.length, "gateway")}`),
    tile("Have sent vectors", count(total((gateway) => gateway.vectors)), plural(vectors, "vector") + withdrawn),
    tile("Need attention", count(troubled), `${plural(total((gateway) => gateway.suspect), "suspect")} left out of training`, troubled ? "bad" : ""),
  ]);

  const staged = fleet.staged ? `Model ${fleet.staged} is staged.` : "Nothing is staged.";
  show("#notices", [
    fleet.broker_problem && element("p", "notice bad", element("b", "", "The hub is cut off from the fleet. "), fleet.broker_problem),
    fleet.held && element("p", "notice info", element("b", "", "On hold. "), `${staged} To end the hold: `, element("code", "", "glocal-hub release")),
    fleet.problem && element("p", "notice warn", element("b", "", "The last training gave no model. "), fleet.problem),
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
  find("#source").textContent = [fleet.method && `${fleet.method} method`, fleet.broker].filter(Boolean).join(" · ");
}

function gatewayRows(gateway) {
  const use = modelUse(gateway);
  const contribution = titled(
    cell(plural(gateway.vectors, "vector"), element("small", "", ` · ${kilobytes(gateway.upload_bytes)}`)),
    `${gateway.freeze_vectors} of them are of freezes`,
  );
  const row = element(
    "tr",
    "",
    cell(titled(element("span", "name", gateway.name), gateway.name)),
    titled(cell(element("span", FILTERS.away(gateway) ? "dot soft" : "dot good", ago(gateway.age_s))), gateway.last_contact),
    gateway.upload ? contribution : cell(none()),
    cell(use === "none" ? none() : element("code", "", gateway.model), " ", (use === "pinned" || use === "behind") && badge(USES[use][0], use)),
    cell(gateway.sensors?.join(", ") || none()),
    numberCell(gateway.disk_free_mb === null ? none() : disk(gateway.disk_free_mb)),
    cell(titled(element("span", "software", gateway.software ?? none()), gateway.software)),
    element("td", "badges", gateway.revoked && badge("", "Revoked"), ...gateway.concerns.map(([tone, kind]) => badge(tone, kind))),
  );
  const reasons = gateway.concerns
    .filter(([, , text]) => text)
    .map(([tone, , text]) => element("p", tone, element("bdi", "", text)));
  return reasons.length ? [row, wideRow("reasons", ...reasons)] : [row];
}

function drawGateways() {
  const wanted = find("#search").value.trim().toLowerCase();
  const matches = fleet.gateways
    .filter(FILTERS[view.filter])
    .filter((gateway) => `${gateway.name} ${gateway.model ?? ""}`.toLowerCase().includes(wanted))
    .sort(compare);
  const lastPage = Math.max(0, Math.ceil(matches.length / PAGE_ROWS) - 1);
  view.page = Math.min(view.page, lastPage);
  const first = view.page * PAGE_ROWS;
  const shown = matches.slice(first, first + PAGE_ROWS);
  const nothing = fleet.gateways.length ? "No gateway matches." : "No gateway has connected yet.";
  show("#gateways tbody", shown.length ? shown.flatMap(gatewayRows) : [wideRow("empty", nothing)]);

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
      cell(badge({ released: "good", staged: "info" }[model.stage] ?? "", model.stage)),
      titled(cell(ago(age(model.trained))), model.trained),
      numberCell(model.last_release ?? none()),
      numberCell(count(model.contributor_count)),
      numberCell(model.validation_auc?.toFixed(3) ?? none()),
      numberCell(kilobytes(model.size_bytes)),
      numberCell(users ? plural(users, "gateway") : none()),
    );
  });
  show("#models tbody", rows.length ? rows : [wideRow("empty", "No model has been trained yet.")]);
}

function setLive(tone, text) {
  const live = find("#live");
  live.className = `badge dot ${tone}`;
  if (live.textContent !== text) live.textContent = text;
  document.body.classList.toggle("stale", tone === "bad");
}

async function refresh() {
  try {
    const response = await fetch("status.json", { signal: AbortSignal.timeout(TIMEOUT_MS) });
    fleet = await response.json();
  } catch {
    setLive("bad", fleet ? `The hub does not answer. Last heard ${new Date(fleet.now).toLocaleString()}` : "The hub does not answer");
    return;
  }
  for (const gateway of fleet.gateways) {
    Object.assign(gateway, { age_s: age(gateway.last_contact), concerns: concerns(gateway) });
  }
  setLive(fleet.pending ? "info" : "good", fleet.pending ? "Training or publishing" : "Live");
  drawSummary();
  drawGateways();
  drawModels();
}

async function poll() {
  if (!document.hidden || !fleet) await refresh();
  setTimeout(poll, POLL_MS);
}

function look(change) {
  Object.assign(view, { page: 0 }, change);
  if (fleet) drawGateways();
}

for (const button of document.querySelectorAll("[data-filter]")) {
  button.onclick = () => look({ filter: button.dataset.filter });
}
for (const button of document.querySelectorAll("[data-sort]")) {
  const { sort } = button.dataset;
  button.onclick = () => look({ sort, direction: sort === view.sort ? -view.direction : 1 });
}
find("#search").oninput = () => look({});
find("#previous").onclick = () => look({ page: view.page - 1 });
find("#next").onclick = () => look({ page: view.page + 1 });
poll();
