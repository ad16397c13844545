// What the page calls the kinds of job and their fields. The fields themselves come from the server's
// schema, so one that is missing here still gets its control, under its own name.

// In the order of the form's tabs: the button, what such a job is called, the heading and the lead.
export const KINDS = {
  audit: ["Audit", "audit", "Find where a classifier fails", "Choose or drop a table of labels and predictions. Or give a model and its data, or a view file."],
  analyze: ["Analyse", "analysis", "See what a network has learned", "Choose or drop a model and its data, or a view file from any framework. Give several to compare them."],
  diff: ["Compare", "comparison", "See what a new version fixed and broke", "Give the old and the new version, each as a model or a view file. A model also needs data."],
  repair: ["Repair", "repair", "Repair a model's last layer", "Give a model and labelled data that it was not trained on, or a view file."],
};

// The words and the style of a job's badge, by the verdict in its result.
export const VERDICTS = {
  regressed: ["regression", "failed"],
  "no regression": ["no regression", "succeeded"],
  "no labels": ["no verdict", ""],
  repaired: ["repaired", "succeeded"],
  retrained: ["retrained", "succeeded"],
  kept: ["not repaired", ""],
};

const A_MODEL = "A model file, such as .onnx or .keras, or a model's whole folder";

// By the end of a field's path: its label, a hint, and its command-line flag where that is spelled otherwise.
const FIELDS = {
  models: ["Models", A_MODEL, "model"],
  model: ["Model", A_MODEL],
  old: ["Old model", `The one in use. ${A_MODEL}, or a view file`],
  new: ["New model", "The one that should replace it"],
  predictions: ["Predictions", "A table with a row for each example: its label, the prediction or score, and any other columns"],
  data: ["Data", "Images or texts in a folder, an archive or a table, or an .npz. Subfolders are classes"],
  views: ["View files", "In place of a model and data: an .npz with activations and weights", "view"],
  view: ["View file", "In place of a model and data: an .npz with activations and weights"],
  labels: ["Labels", "A table that gives each file its class"],
  metadata: ["Metadata", "A table of what else you know about each example"],
  groups: ["Groups of related rows", "A JSON list with a value for each row, in place of a column"],
  knowledge: ["Knowledge", "Tables of classes and their attributes, to explain neurons with"],
  vocabulary: ["Vocabulary", "Words to name features with, one a line"],
  heat_maps: ["Heat maps", "For how many of the images or texts shown. 0 saves that second pass"],
  seed: ["Seed"],
  tolerance: ["Tolerance", "The drop in accuracy that you accept: 0.01 is one point"],
  disagreements: ["Only list disagreements", "For data without labels, which gives no verdict"],
  threshold: ["Decision threshold", "With two classes, a score of at least this predicts the positive one"],
  positive: ["Positive class", "Unless given, the second in sorted order"],
  embed: ["Embed the texts or images", "The server downloads a small encoder once, and searches its features too"],
  embedding_model: ["Encoder", "In place of the default encoder"],
  triggers: ["Search for triggers", "How many forward passes it may take to find small changes that switch the answer. 0 leaves it out"],
  trigger: ["Trigger to repair", "Its id in the report, such as t1"],
  slices: ["Groups to repair", "One a line, such as s1. Unless given, all that are avoidable, or none beside a trigger", "slice"],
  naming: ["Suggested names"],
  name_features: ["Name the features", "For images, the server downloads SigLIP (0.8 GB) once"],
  "naming.model": ["Image-text model", "In place of SigLIP: another SigLIP or CLIP model", "naming-model"],
  "naming.objects": ["Most examples to look at", "Unless given, 1,000 images or 6,000 texts"],

  name: ["Name in the report"],
  classes: ["Class names", "A file that names the model's outputs, in order"],
  weights: ["Checkpoint", "The weights, such as a .safetensors file, for a model that is only an architecture"],
  layer: ["Last layer", "Where it is not found unaided"],
  at: ["Layer to look at", "Unless given, the input of the last layer"],
  device: ["Device", "Such as cpu or cuda"],
  precision: ["Precision", "bfloat16 is faster on hardware that has it"],
  preprocessing: ["Preprocessing", "What you leave empty is as the model's publisher says."],
  size: ["Image size", "Such as 224 or 224x320", "image-size"],
  crop: ["Centre crop", "The share to keep, such as 0.875"],
  channels: ["Channel order"],
  pixel_range: ["Pixel range", "Black and white, such as 0..1"],
  mean: ["Mean", "Such as 0.485, 0.456, 0.406"],
  std: ["Standard deviation", "Such as 0.229, 0.224, 0.225"],

  columns: ["Columns of tables", "Each by its name, or by its number from 1."],
  "columns.text": ["Column of texts", "", "text-column"],
  "columns.label": ["Column of labels", "", "label-column"],
  "columns.object": ["Column of names", "", "object-column"],
  "columns.prediction": ["Columns of predictions", "One a line, for each model", "prediction-column"],
  "columns.score": ["Columns of scores", "One a line", "score-column"],
  "columns.group": ["Column of related rows", "Such as a patient or a user", "group-column"],
  "columns.ignore": ["Columns to ignore", "One a line", "ignore-column"],
  scaling: ["Turning activations into symbols"],
  object_threshold: ["Cut for activations", "A number, mean, median, neuron-median or kde"],
  class_threshold: ["Cut for weights", "The same choices"],
  scale: ["Scale"],
  levels: ["Levels", "Of the graded scale"],
  explanation: ["Explanations"],
  search: ["Rule search", "", "rule-search"],
  depth: ["Conditions in a rule", "", "rule-depth"],
  beam_width: ["Candidates that the search keeps"],
  rules_per_target: ["Rules for each conclusion"],
  jaccard: ["Overlap that names a neuron"],
  confusions: ["Confused pairs to explain"],
  pairs: ["Classes to tell apart", "A pair a line, such as: cat vs dog", "pair"],
  zoom: ["Classes to zoom in on", "One a line"],
  "lattice.budget": ["Work allowed for counting", "", "lattice-budget"],
  solver: ["Solver", "For the Gromov-Wasserstein distance", "gw-solver"],
  "comparison.sample": ["Most examples to compare"],
};

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function wordsFor(path) {
  const [label, hint] = FIELDS[path.slice(-2).join(".")] ?? FIELDS[path.at(-1)] ?? [];
  return { label: label ?? capital(path.at(-1).replaceAll("_", " ")), hint: hint ?? "" };
}

export function kindWords(kind) {
  const [button, noun, title, lead] = KINDS[kind] ?? ["Start", kind, `Run ${kind} again`, ""];
  return { button, noun, title, lead };
}

const BY_FLAG = new Map(Object.entries(FIELDS).map(([key, [label, , flag]]) => [flag ?? key.split(".").at(-1).replaceAll("_", "-"), label]));

// Steps word their advice for the command line.
export const withoutFlags = (message) =>
  message.replace(/(?<=^|[\s(])`?--([a-z][a-z-]*)(?: [A-Z]+\b)?`?/g, (typed, flag) => (BY_FLAG.has(flag) ? `“${BY_FLAG.get(flag)}”` : typed));
