// Reading Glocal's own CSV: time_s, and <sensor>_x_g, _y_g and _z_g for any of the detector's sensors.

const MAX_BYTES = 100e6;
const RATES_HZ = [40, 200];

// Rows of [time in s, reading in g], with NaN for a sensor that the file lacks and for an empty cell.
export async function readRecording(file, sensors) {
  if (file.size > MAX_BYTES) throw new Error(`${file.name} is over 100 MB. Use glocal-edge detect for it.`);
  const [header = [], ...lines] = Papa.parse(await file.text(), { skipEmptyLines: "greedy" }).data;
  const names = header.map((name) => name.trim().toLowerCase());
  const wanted = ["time_s", ...sensors.flatMap((sensor) => [..."xyz"].map((axis) => `${sensor}_${axis}_g`))];
  const columns = wanted.map((name) => names.indexOf(name));
  if (columns[0] < 0 || columns.filter((column) => column >= 0).length < 4) {
    throw new Error(`The first row of ${file.name} must name time_s, and columns such as ${wanted.slice(1, 4).join(", ")}.`);
  }
  const rows = lines.map((cells, line) => {
    const [timeS, ...readingG] = columns.map((column) => numberIn(cells[column], line));
    if (!Number.isFinite(timeS)) throw new Error(`Data row ${line + 1} has no time_s.`);
    return [timeS, readingG];
  });
  checkRate(rows);
  sensors.forEach((sensor, number) => checkGravity(sensor, rows.map(([, g]) => g.slice(3 * number, 3 * number + 3))));
  return rows;
}

function numberIn(cell = "", line) {
  if (/^\s*(nan)?\s*$/i.test(cell)) return NaN;
  if (Number.isNaN(Number(cell))) {
    throw new Error(`Data row ${line + 1} holds "${cell.slice(0, 20)}". Write numbers, with a decimal point.`);
  }
  return Number(cell);
}

function checkRate(rows) {
  const rateHz = 1 / median(rows.slice(1).map(([timeS], row) => timeS - rows[row][0]));
  if (!(rateHz > RATES_HZ[0] - 1 && rateHz < RATES_HZ[1] + 1)) {
    throw new Error(`This page takes ${RATES_HZ.join(" to ")} rows a second, with time_s in seconds. The file has ${(rateHz || 0).toPrecision(3)}.`);
  }
}

function checkGravity(sensor, readingsG) {
  const sizeG = median(readingsG.map((g) => Math.hypot(...g)).filter((size) => size > 0));
  if (sizeG < 0.5 || sizeG > 2.5) {
    throw new Error(`The ${sensor} sensor usually reads ${sizeG.toPrecision(3)}, and gravity is 1. Give it in g, with gravity.`);
  }
}

function median(values) {
  return Float64Array.from(values).sort()[values.length >> 1];
}
