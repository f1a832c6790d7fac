// The page: a phone's motion or a recording in, and the cue out.

import { Detector } from "./detector.js";
import { Hops } from "./hops.js";
import { readRecording } from "./recording.js";

const GRAVITY_M_S2 = 9.80665;
const SILENCE_MS = 2000;
const LIVE_DECISIONS = 120;
const PLOT_LOG_ODDS = 8;

const $ = (id) => document.getElementById(id);
let detector;
let live; // aborted to stop the phone's sensor
let queue = Promise.resolve();

// Steps share the detector's state, so work is done in turn.
function inTurn(work) {
  queue = queue.then(work).catch((error) => report(error.message));
}

function report(problem) {
  $("problem").textContent = problem;
  $("problem").hidden = !problem;
}

function show(text, cue = false) {
  $("cue").textContent = text;
  $("cue").classList.toggle("on", cue);
}

function plot(decisions, count = decisions.length) {
  const canvas = $("plot");
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  [pen.fillStyle, pen.strokeStyle] = ["#f59f0080", "#2a7de1"];
  decisions.forEach(({ score, cue }, row) => {
    const [x, y] = [(row / count) * width, (height / 2) * (1 - Math.max(-1, Math.min(1, score / PLOT_LOG_ODDS)))];
    if (cue) pen.fillRect(x, 0, width / count, height);
    if (Number.isNaN(decisions[row - 1]?.score)) pen.moveTo(x, y);
    else pen.lineTo(x, y);
  });
  pen.stroke();
}

function clear(text) {
  report("");
  show(text);
  plot([]);
  [$("save").hidden, $("span").textContent] = [true, ""];
  detector.reset();
}

async function load() {
  const response = await fetch("detector.onnx");
  if (!response.ok) throw new Error("There is no detector.onnx beside this page. Make it with glocal-sim export.");
  detector = await Detector.load(new Uint8Array(await response.arrayBuffer()));
  const { version, sensors, sensitivity } = detector.about;
  $("model").textContent = `Model ${version}, for the ${sensors.join(", ")}, at sensitivity ${sensitivity}.`;
  $("sensor").append(...sensors.map((sensor) => new Option(sensor)));
  $("controls").disabled = false;
}

async function detectIn(file) {
  clear("No signal");
  const hops = new Hops(detector.about.sensors.length);
  const decisions = [];
  for (const [timeS, readingG] of await readRecording(file, detector.about.sensors)) {
    for (const hop of hops.push(timeS, readingG)) {
      const decision = await detector.step(hop.accelG);
      if (!hop.gap) decisions.push({ timeS: hop.timeS, ...decision });
    }
  }
  const cues = decisions.filter(({ cue }, row) => cue && !decisions[row - 1]?.cue).length;
  const scoredS = decisions.filter(({ score }) => !Number.isNaN(score)).length / 2;
  show(scoredS ? `Cues: ${cues}, in ${Math.round(scoredS)} s scored` : "No sensor worked for 4 s");
  plot(decisions);
  $("span").textContent = `It spans ${file.name}.`;
  const rows = decisions.map(({ timeS, score, cue }) => `${timeS.toFixed(6)},${score.toFixed(6)},${+cue}\n`);
  const csv = new Blob(["time_s,score,cue\n", rows.join("").replaceAll("NaN", "")], { type: "text/csv" });
  [$("save").href, $("save").hidden] = [URL.createObjectURL(csv), false];
}

function start() {
  if (!window.DeviceMotionEvent) return report("Browsers give motion only to pages served over HTTPS or from localhost.");
  const { signal } = (live = new AbortController());
  // Safari allows these two only during a tap.
  const audio = new AudioContext();
  const permission = DeviceMotionEvent.requestPermission?.() ?? "granted";
  signal.addEventListener("abort", () => audio.close());
  [$("start").textContent, $("sensor").disabled] = ["Stop", true];
  inTurn(async () => {
    clear("No signal");
    if ((await permission) !== "granted") throw new Error("Allow this page to use motion, and start again.");
    navigator.wakeLock?.request().then((lock) => signal.addEventListener("abort", () => lock.release()), () => {});
    $("span").textContent = "It spans the last minute.";
    listen(audio, signal);
  });
}

function stop() {
  if (!live) return;
  live.abort();
  [live, $("start").textContent, $("sensor").disabled] = [null, "Start", false];
  inTurn(() => show("Stopped"));
}

function listen(audio, signal) {
  const [sensors, worn] = [detector.about.sensors.length, $("sensor").selectedIndex];
  const hops = new Hops(sensors);
  let decisions = [];
  let silence;

  async function decide(accelG) {
    const { score, cue } = await detector.step(accelG);
    if (signal.aborted) return;
    decisions = [...decisions, { score, cue }].slice(-LIVE_DECISIONS);
    plot(decisions, LIVE_DECISIONS);
    show(Number.isNaN(score) ? "Waiting for 4 s of signal" : cue ? "Cue on" : "Cue off", cue);
    if (cue) beat(audio);
    clearTimeout(silence);
    silence = setTimeout(() => signal.aborted || show("No signal"), SILENCE_MS);
  }

  function onMotion({ timeStamp, accelerationIncludingGravity: m_s2 }) {
    const readingG = new Array(3 * sensors).fill(NaN);
    readingG.splice(3 * worn, 3, ...[..."xyz"].map((axis) => (m_s2?.[axis] ?? NaN) / GRAVITY_M_S2));
    for (const hop of hops.push(timeStamp / 1000, readingG)) inTurn(() => decide(hop.accelG));
  }

  addEventListener("devicemotion", onMotion, { signal });
}

// One beat a decision is a metronome at 120 a minute, which stops by itself if decisions do.
function beat(audio) {
  const tone = new OscillatorNode(audio, { frequency: 880 });
  tone.connect(audio.destination);
  tone.start();
  tone.stop(audio.currentTime + 0.08);
  navigator.vibrate?.(80);
}

function open(file) {
  if (!file || !detector) return;
  stop();
  inTurn(() => detectIn(file));
}

$("start").addEventListener("click", () => (live ? stop() : start()));
$("file").addEventListener("change", (event) => open(event.target.files[0]));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  open(event.dataTransfer.files[0]);
});
inTurn(() => load().finally(() => detector || ($("model").textContent = "No detector is loaded.")));
