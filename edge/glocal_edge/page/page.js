const POLL_MS = 250;
const TIMEOUT_MS = 3000;
const BEAT_MS = 600;
const SCORES_S = 30;

const find = (selector, within = document) => within.querySelector(selector);
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const ask = (name, method) =>
  fetch(new URL(name, import.meta.url), { method, signal: AbortSignal.timeout(TIMEOUT_MS) });

let audio = null;
let beating = null;

/** Clears a canvas, and draws a line for each labelled level. Returns how to draw on it. */
function plot(canvas, reach, levels) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const left = 34;
  const x = (share) => left + share * (width - left);
  const y = (value) => height / 2 - (value / reach) * (height / 2 - 7);
  const line = (points, name, weight) => {
    Object.assign(pen, { strokeStyle: colour(name), lineWidth: weight, lineJoin: "round" });
    pen.beginPath();
    let joined = false;
    for (const [share, value] of points) {
      if (value !== null) pen[joined ? "lineTo" : "moveTo"](x(share), y(value));
      joined = value !== null;
    }
    pen.stroke();
  };
  const band = (from, to) => {
    pen.fillStyle = `${colour("bad")}30`;
    const start = Math.round(x(Math.max(from, 0)));
    pen.fillRect(start, 0, Math.round(x(to)) - start, height);
  };
  Object.assign(pen, { font: "12px system-ui", textAlign: "right", textBaseline: "middle" });
  for (const [value, label] of levels) {
    line([[0, value], [1, value]], value ? "line" : "idle", 1);
    pen.fillStyle = colour("soft");
    pen.fillText(label, left - 5, y(value));
  }
  return { line, band };
}

function showDetector(view) {
  const [age, score] = view.scores.at(-1) ?? [Infinity, null];
  const scored = age < 1 && score !== null;
  let [verdict, tone] = scored ? ["No freeze", "good"] : ["No decision", ""];
  if (view.on_trial) [verdict, tone] = ["Cue on: a try", "bad"];
  else if (view.cue) [verdict, tone] = ["Freeze: cue on", "bad"];
  else if (view.detected) [verdict, tone] = ["Freeze, not cued", "warn"];
  else if (scored && score > 0 && view.everyday) verdict = "Everyday movement";
  find("#verdict").textContent = verdict;
  find("#detector").className = `card ${tone}`;
  find("#score").textContent = scored ? `score ${score.toFixed(1)}` : "";

  const reach = Math.ceil(Math.max(4, ...view.scores.map(([, value]) => Math.abs(value))));
  const { line, band } = plot(find("#detector canvas"), reach, [[reach, reach], [0, 0], [-reach, -reach]]);
  const points = [];
  view.scores.forEach(([before, value, detected], at) => {
    if (detected) band(1 - (before + 0.5) / SCORES_S, 1 - before / SCORES_S);
    if (view.scores[at - 1]?.[0] - before > 0.75) points.push([0, null]);
    points.push([1 - before / SCORES_S, value]);
  });
  line(points, "ink", 2);
}

function showSensor(card, sensor) {
  card.className = `card sensor ${sensor.tone}`;
  find("h2", card).textContent = sensor.name.replace("_", " ");
  find(".badge", card).textContent = sensor.state;
  find(".facts", card).textContent = sensor.facts;
  find(".note", card).textContent = plain(sensor.note ?? "");
  const g = Math.ceil(Math.max(1500, ...sensor.trace_mg.flat().map(Math.abs)) / 1000);
  const { line } = plot(find("canvas", card), 1000 * g, [[1000 * g, `${g} g`], [0, 0], [-1000 * g, `-${g} g`]]);
  sensor.trace_mg.forEach((axis, at) =>
    line(axis.map((value, row) => [row / (axis.length - 1), value]), ["info", "good", "warn"][at], 1.2),
  );
}

function plain(text) {
  return text.replaceAll("`", "");
}

function show(view) {
  const notice = (text) => Object.assign(document.createElement("p"), { className: "notice warn", textContent: plain(text) });
  find("#problems").replaceChildren(...view.problems.map(notice));
  find("#model").textContent = view.model ? `Model ${view.model}.` : "";
  showDetector(view);
  const cards = find("#sensors");
  while (cards.children.length > view.sensors.length) cards.lastElementChild.remove();
  while (cards.children.length < view.sensors.length) cards.append(find("#sensor").content.cloneNode(true));
  view.sensors.forEach((sensor, at) => showSensor(cards.children[at], sensor));
}

function showLink(live) {
  Object.assign(find("#link"), {
    textContent: live ? "Live" : "The gateway does not answer",
    className: `badge ${live ? "good" : "bad"}`,
  });
  document.body.classList.toggle("stale", !live);
  if (!live) {
    find("#verdict").textContent = "Unknown";
    find("#detector").className = "card";
  }
}

function beat() {
  const tone = new OscillatorNode(audio, { frequency: 880 });
  tone.connect(audio.destination);
  tone.start();
  tone.stop(audio.currentTime + 0.1);
  navigator.vibrate?.(100);
}

function sound(cue) {
  const wanted = cue && audio !== null && find("#sound").checked;
  if (wanted && beating === null) {
    beat();
    beating = setInterval(beat, BEAT_MS);
  } else if (!wanted) {
    clearInterval(beating);
    beating = null;
  }
}

async function poll() {
  // A tab that nobody sees or hears asks for nothing.
  if (!document.hidden || find("#sound").checked) {
    const view = await ask("view.json", "GET").then((reply) => reply.json()).catch(() => null);
    if (view) show(view);
    showLink(view !== null);
    sound(view?.cue);
  }
  setTimeout(poll, POLL_MS);
}

find("#try").onclick = () => ask("try", "POST").catch(() => showLink(false));
// A browser plays sound only after a tap, so a reload cannot keep this setting.
find("#sound").checked = false;
find("#sound").onchange = () => (audio ??= new AudioContext()).resume();
poll();
