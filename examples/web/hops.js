// From timed readings at any steady rate to what the detector is owed: half seconds at 64 Hz.

import { HOP, RATE_HZ } from "./detector.js";

const MAX_GAP_S = 0.1;
const CLOCK_ROUNDING_S = 0.001;

export class Hops {
  constructor(sensors) {
    this.sensors = sensors;
  }

  // The hops that this reading completes, as { timeS, accelG }. A reading is x, y and z of each sensor.
  *push(timeS, readingG) {
    let before = this.newest;
    if (timeS === before?.timeS) return;
    if (!before || timeS < before.timeS || timeS - before.timeS > MAX_GAP_S) {
      // One missing hop makes the detector start afresh, as it must after a gap.
      if (before) yield { timeS: before.timeS, accelG: this.missing(), gap: true };
      [this.startS, this.count, this.accelG] = [timeS, 0, this.missing()];
      before = { timeS, readingG };
    }
    this.newest = { timeS, readingG };
    for (let dueS; (dueS = this.startS + this.count / RATE_HZ) <= timeS + CLOCK_ROUNDING_S; this.count++) {
      const share = (dueS - before.timeS) / (timeS - before.timeS);
      const onTime = dueS >= timeS - CLOCK_ROUNDING_S;
      readingG.forEach((g, column) => {
        const place = (Math.floor(column / 3) * HOP + (this.count % HOP)) * 3 + (column % 3);
        this.accelG[place] = onTime ? g : before.readingG[column] * (1 - share) + g * share;
      });
      if (this.count % HOP === HOP - 1) {
        yield { timeS: dueS, accelG: this.accelG };
        this.accelG = this.missing();
      }
    }
  }

  missing() {
    return new Float32Array(this.sensors * HOP * 3).fill(NaN);
  }
}
