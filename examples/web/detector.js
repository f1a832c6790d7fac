// An exported detector, run by onnxruntime-web. This is all that an app needs.

import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";

ort.env.wasm.numThreads = 1;

export const RATE_HZ = 64;
export const HOP = 32;

export class Detector {
  static async load(bytes) {
    const detector = new Detector();
    detector.about = metadata(bytes, "export_format");
    detector.session = await ort.InferenceSession.create(bytes);
    await detector.check(metadata(bytes, "accel_mg"));
    return detector;
  }

  reset() {
    this.state = new ort.Tensor(new Float32Array(this.about.state_size));
  }

  // Half a second of samples in g, laid out as (sensors, 32, 3), NaN where missing. Await each step in turn.
  async step(accelG) {
    const accel_g = new ort.Tensor(accelG, [this.about.sensors.length, HOP, 3]);
    const { score, cue, next_state } = await this.session.run({ accel_g, state: this.state });
    this.state = next_state;
    return { score: score.data[0], cue: Boolean(cue.data[0]) };
  }

  async check(vector) {
    this.reset();
    for (const [step, accelMg] of vector.accel_mg.entries()) {
      const { score, cue } = await this.step(Float32Array.from(accelMg, (mg) => (mg ?? NaN) / 1000));
      const expected = vector.score[step];
      const near = expected === null ? Number.isNaN(score) : Math.abs(score - expected) <= vector.tolerance;
      if (!near || cue !== vector.cue[step]) {
        throw new Error("The detector fails its own test vector in this browser. Export it again.");
      }
    }
    this.reset();
  }
}

// onnxruntime-web does not give a file's metadata. Each entry is flat JSON, so its first key finds it.
function metadata(bytes, firstKey) {
  const found = new TextDecoder().decode(bytes).match(new RegExp(`\\{"${firstKey}":[^}]*\\}`));
  if (!found) throw new Error("detector.onnx is not a whole detector. Make it with glocal-sim export.");
  return JSON.parse(found[0]);
}
