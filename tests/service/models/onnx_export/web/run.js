// Runs ONNX files under onnxruntime-web. It reads a JSON list of {file, inputs}, and prints each one's outputs.
import { readFileSync } from "node:fs";
import * as ort from "onnxruntime-web";

ort.env.wasm.numThreads = 1;

function tensor({ type, cells, shape }) {
  // JSON has no NaN.
  return new ort.Tensor(type, type === "string" ? cells : cells.map((cell) => cell ?? NaN), shape);
}

const mapped = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));

const answers = [];
for (const { file, inputs } of JSON.parse(readFileSync(process.argv[2], "utf8"))) {
  const session = await ort.InferenceSession.create(readFileSync(file), { executionProviders: ["wasm"] });
  const outputs = await session.run(mapped(inputs, tensor));
  answers.push(mapped(outputs, ({ data, dims }) => ({ cells: Array.from(data), shape: dims })));
}
console.log(JSON.stringify(answers));
