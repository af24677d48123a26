// What a label alone cannot put into the page's words. `plain` in wording.js uses these on every message.

// Fields and values that read best as ordinary words.
export const TERMS = new Map([
  ["elastic_net", "elastic net"],
  ["error_rate", "error rate"],
  ["guarantee", "guarantee"],
  ["interior_point", "interior point"],
  ["log", "log"],
  ["log_loss", "log loss"],
  ["min_leaf", "leaf size"],
  ["min_probability", "least probability"],
  ["positive", "class of interest"],
  ["squared_hinge", "squared hinge"],
  ["threshold", "threshold"],
  ["types", "column types"],
  ["unit_rows", "unit rows"],
  ["worse", "worse"],
]);

// Advice that gives JSON, or a value that its control words otherwise. The fields that are left get their labels.
export const PHRASES = [
  // Reading a file
  ["set `header` to true", "say that `header` holds the names"],
  ["set `header` to false", "say that `header` holds data"],
  ['upload with `date_order` "dmy" or "mdy"', "say under `date_order` which comes first"],
  [/upload or retype the table with `types` \{.*: "tags"\}/, "set that column's type to tags"],
  [/upload (the file |the table )?with `types` that make/g, "change its type to make"],
  ["`missing_values` that leave it out, such as []", "`missing_values` that leave it out"],
  ["upload them with `like` set to the model", "upload them on the model's page"],
  ["Upload the file with `like`", "Upload the file on the model's page"],
  [/, or send one to \/predict as \{.*\}/, ", or try one on a model's page"],

  // Training
  ["unless `use` names it", "unless it is ticked under `use`"],
  ["name it in `use`", "tick it under `use`"],
  [/^image\.shape: this spec is for.*/, "This needs pictures. If each row is one, tick `image`, and give its size."],
  [/give "image": \{"shape".*/, "tick `image`, and give its size."],
  [", as in [2, 5]", ", as in 2 5"],
  ["only with calibrate.", "only with calibration."],
  [/(raise guarantee\.fraction) from [\d.]*\d/, "$1"], // a share, where the control is in percent
  [/^search, with /i, "With "],
  ["`auto` left out", "The automatic choice left out"],
  ["set weight_counts to true", "say under weight_counts that a row is as many cases as it weighs"],
  [/(set|train with) validation\.split (to )?"rows"/, "choose “Just shuffle” under validation.split"],
  ["set calibrate to true", "tick `calibrate`"],
  ["with `calibrate`", "with calibration"],
  ["a smaller `fraction`", "a smaller share"],
  ["`group` or `time`", "the group column or the time column"],
  ["The figures in `validation`", "The held-out figures"],
  ["So does `validation`", "So do the held-out figures"],
  [/(To get other answers), train with `.*/s, "$1, train it again with a goal of recall, or with costs."],
  [/, as the spec asks\./g, ", as you asked."],
  [/^The spec asks/, "You asked"],
  [/^The spec names/, "You named"],
  ["The spec asked for it.", "You chose the solver."],

  // Judging and comparing
  ["give a `label_map`.", "match the labels."],
  ["in `difference`, and are not in its `evaluation`", "in the difference, and are not in its own figures"],
  ["which log_loss does", "which the log loss does"],
  ["which auc does", "which the AUC does"],
  ["set `metric` to error_rate or cost", "judge by the error rate or the mean cost"],

  // Aliases
  [" To move the alias all the same, set `require_compatible` to false.", ""],
  [" with `require_compatible` set to false", " from the new model's page"],
  [/instances that are arrays/g, "rows that are sent without their columns' names"],
  [/answers null where/g, "gives no answer where"],
  [/or (pass|give) `dataset_ids`/, "or add rows under `dataset_ids`"],
  [/^dataset_ids: an earlier retraining .*/, "An earlier retraining made one of these datasets. Leave it out."],
  ["`promote` was not set", "this job was not asked to move the alias"],
];
